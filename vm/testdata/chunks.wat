;; Loops that only speculation can spread. They share an array of indices at 0x1000, above the shadow stack.
(module
  (memory (export "memory") 4 8)
  (global $sp (mut i32) (i32.const 0x1000))

  ;; Enough work for a trip to be worth a tile.
  (func $mix (param $x i32) (result i32) (local $k i32)
    (loop
      (local.set $x (i32.xor (i32.mul (local.get $x) (i32.const 0x2545f491)) (i32.shr_u (local.get $x) (i32.const 13))))
      (br_if 0 (i32.ne (local.tee $k (i32.add (local.get $k) (i32.const 1))) (i32.const 24))))
    (local.get $x))

  (func $index (param $i i32) (result i32) (i32.load offset=0x1000 (i32.shl (local.get $i) (i32.const 2))))

  ;; for i < n: to[index[i]] += mix(from[i]) / (index[i] + 1), with the sum and the largest as its result. An index of
  ;; -1 traps, one of -2 ends the loop, and one of -3 grows the memory.
  (func (export "scatter") (param $n i32) (param $to i32) (param $from i32) (result i32 i32 i32)
    (local $i i32) (local $at i32) (local $x i32) (local $sum i32) (local $top i32)
    (block $done
      (br_if $done (i32.eqz (local.get $n)))
      (loop $next
        (local.set $at (call $index (local.get $i)))
        (br_if $done (i32.eq (local.get $at) (i32.const -2)))
        (if (i32.eq (local.get $at) (i32.const -3))
          (then (local.set $at (i32.shl (memory.grow (i32.const 1)) (i32.const 14)))))
        (local.set $x (call $mix (i32.load (i32.add (local.get $from) (i32.shl (local.get $i) (i32.const 2))))))
        (local.set $x (i32.div_u (local.get $x) (i32.add (local.get $at) (i32.const 1))))
        (local.set $at (i32.add (local.get $to) (i32.shl (local.get $at) (i32.const 2))))
        (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (local.get $x)))
        (local.set $sum (i32.add (local.get $sum) (local.get $x)))
        (local.set $top (select (local.get $x) (local.get $top) (i32.gt_u (local.get $x) (local.get $top))))
        (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))
    (local.get $i) (local.get $sum) (local.get $top))

  ;; for i < n: the byte to[index[i]] = mix(that byte).
  (func (export "bytes") (param $n i32) (param $to i32) (param i32) (local $i i32) (local $at i32)
    (loop $next
      (local.set $at (i32.add (local.get $to) (call $index (local.get $i))))
      (i32.store8 (local.get $at) (call $mix (i32.add (i32.load8_u (local.get $at)) (local.get $i))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))

  ;; Fills a frame on the shadow stack, and picks one of its words.
  (func $pick (param $x i32) (result i32) (local $frame i32) (local $k i32)
    (global.set $sp (local.tee $frame (i32.sub (global.get $sp) (i32.const 128))))
    (loop
      (i32.store (i32.add (local.get $frame) (local.get $k))
        (local.tee $x (i32.add (i32.mul (local.get $x) (i32.const 69069)) (i32.const 1))))
      (br_if 0 (i32.ne (local.tee $k (i32.add (local.get $k) (i32.const 4))) (i32.const 128))))
    (i32.load (i32.add (local.get $frame) (i32.and (i32.shr_u (local.get $x) (i32.const 20)) (i32.const 124))))
    (global.set $sp (i32.add (local.get $frame) (i32.const 128))))

  (func (export "scratch") (param $n i32) (param $to i32) (param i32) (local $i i32)
    (loop $next
      (i32.store (i32.add (local.get $to) (i32.shl (call $index (local.get $i)) (i32.const 2))) (call $pick (local.get $i)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))

  ;; for i < n: to[i] = 1 + index[i] % 32, and then count until from[i] is reached. With from = to - 4, a tile that
  ;; reads from[i] too early finds zero, and would count through all 2^64 numbers.
  (func (export "spin") (param $n i32) (param $to i32) (param $from i32) (result i32)
    (local $i i32) (local $k i64) (local $end i64) (local $sum i32)
    (loop $next
      (i32.store (i32.add (local.get $to) (i32.shl (local.get $i) (i32.const 2)))
        (i32.add (i32.and (call $index (local.get $i)) (i32.const 31)) (i32.const 1)))
      (local.set $end (i64.load32_u (i32.add (local.get $from) (i32.shl (local.get $i) (i32.const 2)))))
      (local.set $k (i64.const 0))
      (loop
        (local.set $sum (i32.add (local.get $sum) (i32.rotl (i32.mul (i32.wrap_i64 (local.get $k)) (local.get $i)) (local.get $i))))
        (br_if 0 (i64.ne (local.tee $k (i64.add (local.get $k) (i64.const 1))) (local.get $end))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  ;; A float that counts from the bits start by 1, and is rounded once it passes 2^24.
  (func (export "count") (param $n i32) (param $to i32) (param $start i32) (result f32) (local $i i32) (local $x f32)
    (local.set $x (f32.reinterpret_i32 (local.get $start)))
    (loop $next
      (i32.store (i32.add (local.get $to) (i32.shl (call $index (local.get $i)) (i32.const 2)))
        (call $mix (i32.reinterpret_f32 (local.get $x))))
      (local.set $x (f32.add (local.get $x) (f32.const 1)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $x))

  ;; Has no count: it runs until mix(from[i]) is that of the number sought.
  (func (export "search") (param $sought i32) (param i32) (param $from i32) (result i32) (local $i i32)
    (local.set $sought (call $mix (local.get $sought)))
    (loop $next
      (local.set $i (i32.add (local.get $i) (i32.const 4)))
      (br_if $next (i32.ne (call $mix (i32.load (i32.add (local.get $from) (local.get $i)))) (local.get $sought))))
    (local.get $i)))
