;; Built with: wat2wasm --debug-names guest.wat
;; Each export takes a count n. Most behave one way until three quarters through, and then another.
(module
  (type $unary (func (param i32) (result i32)))
  (table funcref (elem $middle $negate $wide))
  (memory 1)

  (func $late (param $i i32) (param $n i32) (result i32)
    (i32.ge_u (i32.shl (local.get $i) (i32.const 2)) (i32.mul (local.get $n) (i32.const 3))))
  (func $negate (type $unary) (i32.sub (i32.const 0) (local.get 0)))
  (func $wide (param i64) (result i32) (i32.const 0))
  (func $leaf (param $x i32) (param $v v128) (result i32 i64)
    (if (i32.lt_s (local.get $x) (i32.const 0)) (then (local.set $x (i32x4.extract_lane 3 (local.get $v)))))
    (local.get $x) (i64.extend_i32_u (local.get $x)))
  (func $middle (type $unary) (local $kept i32)
    (local.set $kept (i32.mul (local.get 0) (i32.const 3)))
    (i32.xor (local.get 0) (i32.const 5))
    (call $leaf (local.get 0) (i32x4.splat (local.get $kept)))
    (i32.wrap_i64) (i32.add) (i32.add) (local.get $kept) (i32.add))

  ;; A guard fails two calls deep, with values in every frame.
  (func $inlined (export "inlined") (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (i32.rotl (local.get $sum) (i32.const 1))
        (call $middle (i32.sub (i32.mul (local.get $n) (i32.const 3)) (i32.shl (local.get $i) (i32.const 2))))))
      (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  (func $switching (param $n i32) (param $element i32) (result i32) (local $i i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (local.get $sum)
        (call_indirect (type $unary) (local.get $i) (i32.mul (local.get $element) (call $late (local.get $i) (local.get $n))))))
      (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))
  (func (export "retargeted") (type $unary) (call $switching (local.get 0) (i32.const 1)))
  (func (export "mistyped") (type $unary) (call $switching (local.get 0) (i32.const 2)))
  (func (export "undefined") (type $unary) (call $switching (local.get 0) (i32.const 3)))

  ;; Two loops, one after the other, as Go's compiler writes them. Case 2 is inside the first.
  (func $gotos (param $case i32) (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $top
      (block (block (block (block (block (br_table 0 1 2 3 4 (local.get $case)))
        (local.set $sum (i32.const 7)))
        (if (i32.ge_u (local.get $i) (local.get $n)) (then (local.set $case (i32.const 3)) (br $top))))
        (local.set $sum (i32.add (local.get $sum) (local.tee $i (i32.add (local.get $i) (i32.const 1)))))
        (local.set $case (i32.const 1))
        (br $top))
        (if (i32.eqz (local.get $i)) (then (local.set $case (i32.const 4)) (br $top)))
        (local.set $sum (i32.xor (local.get $sum) (local.tee $i (i32.sub (local.get $i) (i32.const 1)))))
        (local.set $case (i32.const 3))
        (br $top))
      (return (local.get $sum)))
    unreachable)
  (func (export "spinning") (type $unary) (call $gotos (i32.const 0) (local.get 0)))
  (func $resumed (export "resumed") (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (local.get $sum)
        (call $gotos (i32.shl (call $late (local.get $i) (local.get $n)) (i32.const 1)) (i32.const 3))))
      (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  ;; The innermost loop is hot long before the others come round.
  (func $nest (export "nest") (param $n i32) (result i32) (local $i i32) (local $j i32) (local $k i32) (local $sum i32)
    (loop
      (local.set $j (i32.const 0))
      (loop
        (local.set $k (local.get $n))
        (loop
          (local.set $sum (i32.add (local.get $sum) (local.get $j)))
          (br_if 0 (local.tee $k (i32.sub (local.get $k) (i32.const 1)))))
        (br_if 0 (i32.lt_u (local.tee $j (i32.add (local.get $j) (i32.const 1))) (i32.const 8))))
      (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 8))))
    (local.get $sum))
)
