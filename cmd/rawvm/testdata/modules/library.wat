;; Exports to call with --invoke. Build each module here with: wat2wasm --debug-names NAME.wat
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (memory 2)
  (data (i32.const 16) "\18\00\00\00\06\00\00\00ready\n")

  (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
  (func (export "same") (param i64 f32 v128 f64 externref) (result i64 f32 v128 f64 externref)
    (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4))
  (func (export "exit") (param i32) (call $exit (local.get 0)))
  (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
  (func (export "random") (result i64) (drop (call $random (i32.const 0) (i32.const 8))) (i64.load (i32.const 0)))

  (func $divide (param i32) (result i32) (i32.div_u (i32.const 1) (local.get 0)))
  ;; Traps after n trips, by when it may be compiled.
  (func $countdown (export "countdown") (param $n i32)
    (loop $again
      (drop (call $divide (local.get $n)))
      (local.set $n (i32.sub (local.get $n) (i32.const 1)))
      (br $again)))
  (func $descend (export "descend") (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (i32.add (call $descend (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0))))

  (func $ready (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 0))))
  (func $spin (export "spin") (call $ready) (loop $again (br $again)))
  (func $read_input (export "read") (call $ready) (drop (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 0)))))
