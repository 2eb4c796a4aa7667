(module
  ;; A loop that nothing jumps back to is no loop, and eqz turns a branch round.
  (func (param i32 i32)
    (loop $outer
      (loop $straight
        (loop $inner (br_if $inner (i32.eqz (local.tee 1 (i32.shr_u (local.get 1) (i32.const 1)))))))
      (br_if $outer (i32.eqz (i32.eqz (local.get 0))))))
  ;; A loop with a parameter, above another operand.
  (func (param i32) (result i64 i32)
    (i64.const 7) (local.get 0)
    (loop (param i32) (result i32) (i32.sub (i32.const 1)) (local.tee 0) (br_if 0 (local.get 0))))
  ;; The targets of br_table differ in height, and no move overwrites the index.
  (func (param i32) (result i32)
    (block $low (result i32)
      (i32.const 1)
      (block $high (result i32) (br_table $low $high $low (i32.const 2) (i32.clz (local.get 0))))
      (i32.add)))
  ;; A branch that carries a value down.
  (func (param i32) (result f32)
    (block (result f32) (i32.const 0) (br_if 0 (f32.const 1.5) (local.get 0)) (drop) (drop) (f32.const 2)))
  ;; Unreachable code emits nothing.
  (func (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (return (i32.const 1)) (loop (br_if 0 (i32.const 1))) (i32.add))
      (else (i32.const 2))))
  ;; Liveness follows a jump through a dispatch loop: $b is dead on the way to the first case.
  (func (param $pc i32) (param $a i32) (param $b i32) (result i32)
    (loop $dispatch
      (block (block (block (br_table 0 1 2 (local.get $pc)))
        (return (local.get $a)))
        (return (local.get $b)))
      (local.set $pc (i32.const 0))
      (br $dispatch))
    (unreachable)))
