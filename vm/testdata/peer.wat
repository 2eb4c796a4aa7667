;; Shares the memory and the global of an instance of tiers.wat.
(module
  (import "tiers" "memory" (memory 1))
  (import "tiers" "calls" (global $calls (mut i32)))
  (import "tiers" "nest" (func $nest (param i32) (result i32)))

  ;; n times: spoils the word that nest counts in, calls nest(2), and adds that word to the global.
  (func $share (export "share") (param $n i32)
    (loop $again
      (i32.store (i32.const 0) (i32.const 1000))
      (drop (call $nest (i32.const 2)))
      (global.set $calls (i32.add (global.get $calls) (i32.load (i32.const 0))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
