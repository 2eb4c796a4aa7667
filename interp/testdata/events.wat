(module
  (type $unary (func (param i32) (result i32)))
  (import "host" "f" (func $host (type $unary)))
  (memory 1)
  (table 4 funcref)
  (elem (i32.const 0) $double $host $spin)

  (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))

  ;; The sum of double(i) for i from n down to 1.
  (func $sum (type $unary) (local i32)
    (loop
      (local.set 1 (i32.add (local.get 1) (call $double (local.get 0))))
      (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (local.get 1))

  (func $outer (type $unary) (i32.add (i32.mul (local.get 0) (i32.const 100)) (call $sum (local.get 0))))
  (func $callHost (type $unary) (i32.add (local.get 0) (call $host (local.get 0))))
  (func $indirect (type $unary) (call_indirect (type $unary) (i32.const 21) (local.get 0)))

  (func $depth (type $unary)
    (if (result i32) (local.get 0)
      (then (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0))))

  (func $spin (loop (br 0)))

  ;; Takes 2^n calls, and has no loop.
  (func $fork (param i32)
    (if (local.get 0) (then
      (call $fork (i32.sub (local.get 0) (i32.const 1)))
      (call $fork (i32.sub (local.get 0) (i32.const 1))))))

  (func $store (param i32) (i64.store (i32.add (local.get 0) (i32.const 8)) (i64.const -1)))

  (func $pick (type $unary)
    (block (block (br_table 0 1 (local.get 0))) (return (i32.const 10)))
    (i32.const 20)))
