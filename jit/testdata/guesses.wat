;; Built with: wat2wasm --debug-names guesses.wat
;; Each export calls a kernel n times. A guess about the kernel holds until the last few calls, and then fails.
(module
  (type $unary (func (param i32) (result i32)))
  (table funcref (elem $double $crash))
  (memory (export "memory") 1)
  (global $total (export "total") (mut i32) (i32.const 0))

  ;; Counts down, and calls the kernel with 1 instead of 0 at the end. $kernels picks it.
  (type $kernel (func (param $odd i32) (param $round i32)))
  (table $kernels funcref (elem $target $value $ranges $indices $path $unused $trapping $sunk))
  (func $repeat (param $n i32) (param $kernel i32) (result i32)
    (loop
      (call_indirect $kernels (type $kernel)
        (i32.lt_u (local.get $n) (i32.const 4)) (i32.and (local.get $n) (i32.const 7)) (local.get $kernel))
      (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (global.get $total))
  (func (export "call target") (type $unary) (call $repeat (local.get 0) (i32.const 0)))
  (func (export "value") (type $unary) (call $repeat (local.get 0) (i32.const 1)))
  (func (export "value again") (type $unary)
    (drop (call $repeat (local.get 0) (i32.const 1))) (call $repeat (local.get 0) (i32.const 1)))
  (func (export "alias by ranges") (type $unary) (call $repeat (local.get 0) (i32.const 2)))
  (func (export "alias by comparison") (type $unary) (call $repeat (local.get 0) (i32.const 3)))
  (func (export "cut-off path") (type $unary) (call $repeat (local.get 0) (i32.const 4)))
  (func (export "hoisted load never reached") (type $unary) (call $repeat (local.get 0) (i32.const 5)))
  (func (export "hoisted load that traps") (type $unary) (call $repeat (local.get 0) (i32.const 6)))
  (func (export "sunk store and a trap") (type $unary) (call $repeat (local.get 0) (i32.const 7)))

  ;; A callee too large to inline for its size alone, but whose loop belongs to its caller's.
  (func $rows (export "rows") (type $unary)
    (loop
      (call $fill (i32.const 50) (i32.const 4) (local.get 0))
      (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (i32.const 0))

  (func $add (param i32) (global.set $total (i32.add (i32.rotl (global.get $total) (i32.const 3)) (local.get 0))))

  (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))
  (func $crash (type $unary) (i32.store (i32.const 8) (local.get 0)) (i32.div_u (i32.const 1) (i32.sub (local.get 0) (i32.const 1))))
  (func $target (type $kernel)
    (call $add (call_indirect (type $unary) (local.get 1) (local.get 0)))
    (i32.store (i32.const 0) (global.get $total)))

  ;; Only the stride changes, so the length stays a constant.
  (func $value (type $kernel) (call $fill (i32.const 50) (i32.shl (i32.const 4) (local.get 0)) (local.get 1)))
  (func $fill (param $length i32) (param $stride i32) (param $with i32) (local $i i32)
    (loop
      (i32.store (i32.mul (local.get $i) (local.get $stride)) (i32.add (local.get $with) (local.get $i)))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $length)))))

  ;; A field is read on every trip of a loop that writes an array. In the end it lies inside the array.
  (func $ranges (type $kernel)
    (call $scale (i32.shl (local.get 1) (i32.const 2)) (select (i32.const 102) (call $field (local.get 1)) (local.get 0))))
  (func $field (type $unary) (i32.add (i32.const 4000) (local.get 0)))
  (func $scale (param $array i32) (param $field i32) (local $i i32)
    (loop
      (i32.store (i32.add (local.get $array) (local.get $i)) (i32.add (i32.load (local.get $field)) (i32.xor (local.get $i) (i32.const -9))))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 400)))))

  ;; The same, where the store's address comes from memory.
  (func $indices (type $kernel) (local $i i32) (local $field i32)
    (local.set $field (call $field (local.get 1)))
    (i32.store (i32.const 2080) (i32.mul (local.get 0) (i32.add (local.get $field) (i32.const 1))))
    (loop
      (i32.store (i32.load offset=2000 (local.get $i)) (i32.add (i32.load (local.get $field)) (local.get $i)))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 400)))))

  (func $path (type $kernel)
    (i32.store (i32.const 0) (local.get 1))
    (if (local.get 0) (then (i32.store (i32.const 4) (global.get $total))))
    (call $add (i32.load (i32.const 4))) (call $add (local.get 1)))

  ;; A field is read on some trips. In the end it is out of bounds, and either no trip reads it or a late one does.
  (func $unused (type $kernel) (call $sometimes (local.get 0) (local.get 1) (i32.const 1000)))
  (func $trapping (type $kernel) (call $sometimes (local.get 0) (local.get 1) (i32.const 30)))
  (func $sometimes (param $odd i32) (param $round i32) (param $late i32) (local $field i32) (local $first i32) (local $i i32) (local $sum i32)
    (local.set $field (select (i32.const 65534) (call $field (local.get $round)) (local.get $odd)))
    (local.set $first (select (local.get $late) (local.get $round) (local.get $odd)))
    (loop
      (if (i32.gt_u (local.get $i) (local.get $first)) (then (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $field))))))
      (global.set $total (i32.add (global.get $total) (i32.xor (local.get $sum) (local.get $i))))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100)))))

  ;; A field and a global sum up an array, which in the end runs off the memory.
  (func $sunk (type $kernel) (local $i i32) (local $array i32) (local $field i32)
    (local.set $field (call $field (local.get 1)))
    (local.set $array (select (i32.const 65400) (local.get 1) (local.get 0)))
    (loop
      (i32.store (local.get $field)
        (i32.add (i32.add (i32.load (local.get $field)) (local.get $i)) (i32.load (i32.add (local.get $array) (local.get $i)))))
      (global.set $total (i32.add (global.get $total) (local.get $i)))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 400)))))
)
