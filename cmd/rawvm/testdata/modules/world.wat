;; A command that prints its arguments, its environment and the name of its first directory, then copies its
;; input there as the file "copy", and exits with the error number of opening that.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $prestat (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $dir_name (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  ;; The words at 0 and 4 describe a buffer at 1024. Those at 8 and 12 take results.
  (memory 1)
  (data (i32.const 0) "\00\04\00\00")
  (data (i32.const 16) "copy")

  (func $send (param $fd i32) (drop (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 12))))
  (func (export "_start") (local $errno i32)
    (drop (call $args_sizes (i32.const 8) (i32.const 4)))
    (drop (call $args (i32.const 64) (i32.const 1024)))
    (call $send (i32.const 1))
    (drop (call $environ_sizes (i32.const 8) (i32.const 4)))
    (drop (call $environ (i32.const 64) (i32.const 1024)))
    (call $send (i32.const 1))

    (if (call $prestat (i32.const 3) (i32.const 8)) (then (return)))
    (i32.store (i32.const 4) (i32.load (i32.const 12)))
    (drop (call $dir_name (i32.const 3) (i32.const 1024) (i32.load (i32.const 4))))
    (call $send (i32.const 1))

    (local.set $errno (call $open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 4)
      (i32.const 1) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8)))
    (if (local.get $errno) (then (call $exit (local.get $errno))))
    (i32.store (i32.const 4) (i32.const 1024))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
    (call $send (i32.load (i32.const 8)))))
