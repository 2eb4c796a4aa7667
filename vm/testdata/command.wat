;; Its start function and its initialiser each add a letter. _start prints the word and exits with code 3.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\03\00\00\00")
  (data (i32.const 16) "??\n")
  (func $start (i32.store8 (i32.const 16) (i32.const 0x68)))
  (start $start)
  (func (export "_initialize") (i32.store8 (i32.const 17) (i32.add (i32.load8_u (i32.const 16)) (i32.const 1))))
  (func (export "_start")
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
    (call $exit (i32.const 3))))
