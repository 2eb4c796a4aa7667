;; Built with: wat2wasm --debug-names shapes.wat
(module
  (type $unary (func (param i32) (result i32)))
  (table funcref (elem $double $halve))
  (memory 1)

  (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))
  (func $halve (type $unary)
    (if (i32.lt_s (local.get 0) (i32.const 0)) (then (return (i32.const 0))))
    (i32.shr_u (local.get 0) (i32.const 1)))

  ;; Sums 1 to n, stopping at 1000 and counting 500 twice. A value waits on the stack meanwhile.
  (func $sum (param $n i32) (result i32) (local $sum i32) (local $unused f64)
    (i32.load (i32.const 0))
    (block $done
      (loop $next
        (br_if $done (i32.eq (local.get $n) (i32.const 1000)))
        (if (i32.eq (local.get $n) (i32.const 500)) (then (local.set $sum (i32.add (local.get $sum) (local.get $n)))))
        (local.set $sum (i32.add (local.get $sum) (local.get $n)))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (i32.add (local.get $sum)))

  (func $choose (type $unary)
    (block (block (block (block (block (br_table 0 1 2 1 3 4 (local.get 0)))
      (return (i32.const 10))) (return (i32.const 11))) (return (i32.const 12))) (return (i32.const 13)))
    (i32.const 14))

  ;; A counting loop as Go's compiler writes it. Case 2 is where a goroutine would resume.
  (func $dispatch (param $case i32) (result i32) (local $i i32) (local $scratch i64)
    (loop $top
      (block (block (block (block (br_table 0 1 2 3 (local.get $case)))
        (local.set $i (i32.const 0)))
        (if (i32.eq (local.get $i) (i32.const 9)) (then (local.set $case (i32.const 3)) (br $top))))
        (local.set $i (i32.add (local.get $i) (i32.const 1)))
        (local.set $case (i32.const 1))
        (br $top))
      (return (i32.add (local.get $i) (i32.wrap_i64 (local.get $scratch)))))
    unreachable)

  (func $indirect (param $element i32) (result i32)
    (i32.add (i32.load (i32.const 0)) (call_indirect (type $unary) (i32.const 8) (local.get $element))))
)
