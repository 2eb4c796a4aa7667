(module
  (memory 16)

  ;; Fills the first 64 KiB with noise.
  (func $noise (local $at i32) (local $x i32)
    (loop $next
      (local.set $x (i32.add (i32.mul (local.get $x) (i32.const 1103515245)) (i32.const 12345)))
      (i32.store (local.get $at) (i32.shr_u (local.get $x) (i32.const 8)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 0x10000)))))
  (start $noise)

  ;; A three-point stencil from the first page to the second, which the argument moves down. Gives the sum.
  (func $smooth (export "smooth") (param $down i32) (result i32) (local $at i32) (local $x i32) (local $sum i32)
    (loop $next
      (local.set $x (i32.add (i32.load (local.get $at)) (i32.xor (i32.load offset=4 (local.get $at)) (i32.load offset=8 (local.get $at)))))
      (i32.store (i32.add (local.get $at) (i32.sub (i32.const 0x10000) (local.get $down))) (local.get $x))
      (local.set $sum (i32.add (local.get $sum) (local.get $x)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 60000))))
    (local.get $sum))

  ;; Each of 60 rows of 250 elements takes in the row above it.
  (func $sweep (export "sweep") (param i32) (result i32) (local $row i32) (local $column i32) (local $at i32)
    (loop $rows
      (local.set $column (i32.const 0))
      (loop $columns
        (local.set $at (i32.add (local.get $row) (local.get $column)))
        (i32.store offset=1000 (local.get $at)
          (i32.add (i32.load offset=1000 (local.get $at)) (i32.rem_u (i32.load (local.get $at)) (i32.const 1000003))))
        (br_if $columns (i32.ne (local.tee $column (i32.add (local.get $column) (i32.const 4))) (i32.const 1000))))
      (br_if $rows (i32.ne (local.tee $row (i32.add (local.get $row) (i32.const 1000))) (i32.const 60000))))
    (i32.xor (i32.load (i32.const 60000)) (i32.load (i32.const 60996))))

  ;; Sums the bytes of the first page in vectors, checking each index against a length that the argument shortens.
  (func $checked (export "checked") (param $less i32) (result i32) (local $at i32) (local $sum v128)
    (block $short
      (loop $next
        (br_if $short (i32.ge_u (local.get $at) (i32.sub (i32.const 0x10000) (local.get $less))))
        (local.set $sum (i16x8.add (local.get $sum) (i16x8.extadd_pairwise_i8x16_u (v128.load (local.get $at)))))
        (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 16))) (i32.const 0x10000)))))
    (i32.add (local.get $at) (i32.xor (i32x4.extract_lane 0 (local.get $sum)) (i32x4.extract_lane 3 (local.get $sum)))))

  ;; Pushes and pops at random on a short stack, until it has seen a number.
  (func $stack (export "stack") (param i32) (result i32) (local $top i32) (local $x i32)
    (local.set $top (i32.const 0x40))
    (loop $next
      (local.set $x (i32.add (i32.mul (local.get $x) (i32.const 5)) (i32.const 1)))
      (local.set $top (i32.add (local.get $top) (select (i32.const 4) (i32.const -4) (i32.and (local.get $x) (i32.const 1)))))
      (i32.store offset=0x20000 (local.get $top) (i32.add (local.get $x) (i32.load offset=0x20000 (i32.xor (local.get $top) (i32.const 4)))))
      (br_if $next (i32.and (local.get $x) (i32.const 0x1fff))))
    (i32.load offset=0x20000 (local.get $top)))

  ;; Hops between records of four fields.
  (func $fields (export "fields") (param i32) (result i32) (local $at i32) (local $sum i32) (local $n i32)
    (loop $next
      (local.set $at (i32.and (i32.mul (local.get $n) (i32.const 0x9e3779b1)) (i32.const 0x3ff0)))
      (local.set $at (i32.add (local.get $at) (i32.load (i32.const 0x30000))))
      (local.set $sum (i32.add (local.get $sum)
        (i32.xor (i32.add (i32.load (local.get $at)) (i32.load offset=4 (local.get $at)))
                 (i32.add (i32.load offset=8 (local.get $at)) (i32.load offset=12 (local.get $at))))))
      (br_if $next (i32.and (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 0xfff))))
    (local.get $sum))

  (func $copy (export "copy") (param i32) (result i32)
    (memory.copy (i32.const 0x10003) (i32.const 1) (i32.const 0x18000))
    (i32.load (i32.const 0x27000)))

  ;; Reads all over the memory through three indices.
  (func $gather (export "gather") (param i32) (result i32) (local $at i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (i32.add (i32.load (i32.and (i32.load (local.get $at)) (i32.const 0xffffc)))
          (i32.xor (i32.load (i32.and (i32.load offset=4 (local.get $at)) (i32.const 0xffffc)))
                   (i32.load (i32.and (i32.load offset=8 (local.get $at)) (i32.const 0xffffc)))))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 12))) (i32.const 12000))))
    (local.get $sum)))
