;; Two instances that share the table call each other without end.
(module
  (import "previous" "table" (table 2 funcref))
  (export "table" (table 0))
  (elem declare func $next)
  (func (export "join") (param $place i32) (table.set (local.get $place) (ref.func $next)))
  (func $next (export "next") (param $place i32)
    (call_indirect (param i32) (i32.eqz (local.get $place)) (local.get $place))))
