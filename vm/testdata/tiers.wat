(module
  (import "env" "host" (func $host (param i32) (result i32)))
  (memory (export "memory") 1)
  (global $calls (export "calls") (mut i32) (i32.const 0))
  (type $unary (func (param i32) (result i32)))
  (table 4 funcref)
  (elem (i32.const 0) $double $host $spin)

  (func $double (param $x i32) (result i32) (i32.shl (local.get $x) (i32.const 1)))

  ;; 0 + 1 + ... + (n-1), with values of each type live across the loop, one of them on the operand stack.
  (func $sum (export "sum") (param $n i32) (result i64)
    (local $i i32) (local $real f64) (local $lanes v128)
    (i64.extend_i32_u (local.get $n))
    (loop $again
      (local.set $real (f64.add (local.get $real) (f64.convert_i32_u (local.get $i))))
      (local.set $lanes (i64x2.add (local.get $lanes) (v128.const i64x2 2 -1)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (i64.add (i64x2.extract_lane 1 (local.get $lanes)))
    (i64.add (i64.trunc_f64_u (local.get $real))))

  ;; n * n * n, counted in memory by three nested loops.
  (func $nest (export "nest") (param $n i32) (result i32)
    (local $i i32) (local $j i32) (local $k i32)
    (i32.store (i32.const 0) (i32.const 0))
    (loop $outer
      (local.set $j (i32.const 0))
      (loop $middle
        (local.set $k (i32.const 0))
        (loop $inner
          (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1)))
          (br_if $inner (i32.lt_u (local.tee $k (i32.add (local.get $k) (i32.const 1))) (local.get $n))))
        (br_if $middle (i32.lt_u (local.tee $j (i32.add (local.get $j) (i32.const 1))) (local.get $n))))
      (br_if $outer (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (i32.load (i32.const 0)))

  (func $step (param $i i32) (param $rare i32) (result i32)
    (if (i32.ge_u (local.get $i) (local.get $rare))
      (then (return (i32.load (i32.const 8)))))
    (i32.store (i32.const 8) (local.get $i))
    (i32.const 1))

  ;; Adds 1 for each i below rare, and rare - 1 for each other i below n, on a path of a callee.
  (func $late (export "late") (param $n i32) (param $rare i32) (result i32)
    (local $i i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (call $step (local.get $i) (local.get $rare))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  ;; Takes a new path every `length` trips, twelve times, and gives length * (1 + ... + 12).
  (func $phases (export "phases") (param $length i32) (result i32)
    (local $i i32) (local $phase i32) (local $sum i32)
    (loop $again
      (local.set $phase (i32.div_u (local.get $i) (local.get $length)))
      (if (i32.eq (local.get $phase) (i32.const 1)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 1)))))
      (if (i32.eq (local.get $phase) (i32.const 2)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 2)))))
      (if (i32.eq (local.get $phase) (i32.const 3)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 3)))))
      (if (i32.eq (local.get $phase) (i32.const 4)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 4)))))
      (if (i32.eq (local.get $phase) (i32.const 5)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 5)))))
      (if (i32.eq (local.get $phase) (i32.const 6)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 6)))))
      (if (i32.eq (local.get $phase) (i32.const 7)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 7)))))
      (if (i32.eq (local.get $phase) (i32.const 8)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 8)))))
      (if (i32.eq (local.get $phase) (i32.const 9)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 9)))))
      (if (i32.eq (local.get $phase) (i32.const 10)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 10)))))
      (if (i32.eq (local.get $phase) (i32.const 11)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 11)))))
      (if (i32.eq (local.get $phase) (i32.const 12)) (then (local.set $sum (i32.add (local.get $sum) (i32.const 12)))))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br_if $again (i32.le_u (local.get $phase) (i32.const 12))))
    (local.get $sum))

  ;; Stores before and after operations that trap once left is 0: which of them does is chosen by how.
  (func $risk (param $left i32) (param $how i32)
    (local $fault i32)
    (local.set $fault (select (i32.const 0) (local.get $how) (local.get $left)))
    (i32.store (i32.shl (local.get $left) (i32.const 3)) (i32.xor (local.get $left) (i32.const -1)))
    (drop (i32.div_u (i32.const 1) (i32.ne (local.get $fault) (i32.const 1))))
    (drop (i64.load (select (i32.const 65529) (i32.const 0) (i32.eq (local.get $fault) (i32.const 2)))))
    (i64.store (select (i32.const 65529) (i32.const 65528) (i32.eq (local.get $fault) (i32.const 3))) (i64.extend_i32_u (local.get $left)))
    (drop (call_indirect (type $unary) (i32.const 0)
      (select (i32.sub (local.get $fault) (i32.const 2)) (i32.const 0) (i32.ge_u (local.get $fault) (i32.const 4)))))
    (i32.store offset=4 (i32.shl (local.get $left) (i32.const 3)) (i32.const 7)))

  (func $fail (export "fail") (param $left i32) (param $how i32)
    (loop $again
      (call $risk (local.get $left) (local.get $how))
      (br_if $again (i32.ge_s (local.tee $left (i32.sub (local.get $left) (i32.const 1))) (i32.const 0))))
    (unreachable))

  ;; For each i below n: stores i at 16, calls the host, and adds its result and the last word of memory.
  (func $visit (export "visit") (param $n i32) (result i32)
    (local $i i32) (local $sum i32)
    (loop $again
      (i32.store (i32.const 16) (local.get $i))
      (local.set $sum (i32.add (local.get $sum) (call $host (local.get $i))))
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  ;; 1 + host(n), through the table. It counts its calls in a global.
  (func $bounce (export "bounce") (param $n i32) (result i32)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (i32.add (i32.const 1) (call_indirect (type $unary) (local.get $n) (i32.const 1))))

  (func $descend (export "descend") (param $n i32) (result i32)
    (if (result i32) (local.get $n)
      (then (i32.add (call $descend (i32.sub (local.get $n) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0))))

  ;; The same by mutual recursion, so that the tiers can alternate.
  (func $ping (export "ping") (param $n i32) (result i32)
    (if (result i32) (local.get $n)
      (then (i32.add (call $pong (i32.sub (local.get $n) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0))))
  (func $pong (param $n i32) (result i32) (call $ping (local.get $n)))

  (func $endless (export "endless") (call $endless))

  (func $spin (export "spin") (loop $again (br $again)))

  (func $fib (export "fib") (param $n i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
      (then (local.get $n))
      (else (i32.add (call $fib (i32.sub (local.get $n) (i32.const 1))) (call $fib (i32.sub (local.get $n) (i32.const 2)))))))

  (func $widen (export "widen") (param i32) (param f32) (result i64 i64)
    (i64.extend_i32_u (local.get 0))
    (i64.extend_i32_u (i32.reinterpret_f32 (local.get 1)))))
