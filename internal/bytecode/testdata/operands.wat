(module
  (memory 1)
  (global $g (mut i64) (i64.const 0))
  ;; Locals and constants are operands, and the result goes straight to its local.
  (func (param i32 i32) (result i32)
    (local.set 0 (i32.add (local.get 0) (i32.lt_s (i32.const 5) (local.get 1))))
    (i32.sub (i32.const 1) (local.tee 1 (i32.load offset=4 (local.get 0)))))
  ;; A local on the stack keeps its value when it is set.
  (func (param i32) (result i32)
    (i32.sub (local.get 0) (local.tee 0 (i32.mul (local.get 0) (i32.const 3)))))
  ;; ... also if only one path sets it.
  (func (param i32 i32) (result i32)
    (local.get 0)
    (block (br_if 0 (local.get 1)) (local.set 0 (i32.const 9)))
    (i32.add (local.get 0)))
  ;; Swapping through the stack.
  (func (param f64 f64) (result f64 f64)
    (local.get 0) (local.get 1) (local.set 0) (local.set 1)
    (local.get 0) (local.get 1))
  (func (param i32) (result i32)
    (global.set $g (select (global.get $g) (i64.const -1) (local.get 0)))
    (memory.fill (local.get 0) (i32.const 0) (memory.size))
    (memory.grow (call 1 (local.get 0)))))
