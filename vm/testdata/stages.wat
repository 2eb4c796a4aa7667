(module
  (memory (export "memory") 4)

  ;; Indices at 0 are below 1000, and samples at 32768 are positive.
  (func (export "fill") (result i32) (local $i i32)
    (loop $next
      (i32.store (i32.shl (local.get $i) (i32.const 2)) (i32.rem_u (i32.mul (local.get $i) (i32.const 7919)) (i32.const 1000)))
      (f64.store offset=32768 (i32.shl (i32.and (local.get $i) (i32.const 1023)) (i32.const 3)) (f64.convert_i32_u (local.get $i)))
      (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 8192))))
    (local.get $i))

  (func (export "poke") (param $trip i32) (param $index i32) (result i32)
    (i32.store (i32.shl (local.get $trip) (i32.const 2)) (local.get $index))
    (i32.const 0))

  ;; Adds a function of each indexed sample to its total, and to a sum. Index 1001 ends it, and 1002 divides by zero.
  (func (export "scatter") (param $trips i32) (param $totals i32) (result f64)
    (local $i i32) (local $at i32) (local $x f64) (local $sum f64)
    (block $done
      (loop $next
        (local.set $at (i32.shl (i32.load (i32.shl (local.get $i) (i32.const 2))) (i32.const 3)))
        (br_if $done (i32.eq (local.get $at) (i32.const 8008)))
        (local.set $x (f64.sqrt (f64.sqrt (f64.load offset=32768 (local.get $at)))))
        (local.set $sum (f64.add (local.get $sum) (local.get $x)))
        (local.set $x (f64.div (local.get $x) (f64.convert_i32_u (i32.div_u (i32.const -1) (i32.xor (local.get $at) (i32.const 8016))))))
        (local.set $at (i32.add (local.get $at) (local.get $totals)))
        (f64.store (local.get $at) (f64.add (f64.load (local.get $at)) (local.get $x)))
        (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $trips)))))
    (local.get $sum))

  ;; Appends to a list the indices that pass a slow test, row by row. Each row ends where the next one starts.
  (func (export "select") (param $rows i32) (param $list i32) (result i32)
    (local $row i32) (local $i i32) (local $end i32) (local $index i32)
    (loop $rows
      (local.set $i (i32.and (local.get $end) (i32.const 255)))
      (local.set $end (i32.load (i32.shl (local.get $row) (i32.const 2))))
      (loop $next
        (local.set $index (i32.load (i32.shl (local.get $i) (i32.const 2))))
        (if (i32.eqz (i32.and (i32.rem_u (local.get $end) (i32.add (local.get $index) (i32.const 1))) (i32.const 3)))
          (then
            (i32.store (local.get $list) (local.get $index))
            (local.set $list (i32.add (local.get $list) (i32.const 4)))))
        (br_if $next (i32.and (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 31))))
      (br_if $rows (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $rows))))
    (local.get $list))

  ;; Adds a slow function of each index to a number, and then halves that until it is small.
  (func (export "shrink") (param $trips i32) (result i32) (local $i i32) (local $x i32)
    (loop $next
      (local.set $x (i32.add (local.get $x) (i32.rem_u (i32.div_u (i32.const -1) (i32.or (local.get $i) (i32.const 1)))
        (i32.add (i32.load (i32.shl (local.get $i) (i32.const 2))) (i32.const 4000)))))
      (loop $halve
        (br_if $halve (i32.gt_u (local.tee $x (i32.shr_u (local.get $x) (i32.const 1))) (i32.const 400))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $trips))))
    (local.get $x))

  ;; All of a trip's work waits for the trip before.
  (func (export "chain") (param $trips i32) (result i32) (local $i i32) (local $x i32)
    (loop $next
      (local.set $x (i32.xor (local.get $x) (i32.load (i32.shl (local.get $i) (i32.const 2)))))
      (local.set $x (i32.add (i32.mul (local.get $x) (i32.const 31)) (i32.rem_u (local.get $x) (i32.or (local.get $i) (i32.const 1)))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $trips))))
    (local.get $x)))
