(module
  (memory 1)
  (type $t (func (param v128) (result v128)))
  (table 1 funcref)
  (func (param i32 v128) (result v128)
    (v128.store16_lane offset=2 3 (local.get 0) (local.get 1))
    (i8x16.shuffle 0 1 2 3 4 5 6 7 24 25 26 27 28 29 30 31
      (v128.load8x8_s (local.get 0))
      (v128.load32_lane 1 (i32.const 16) (v128.load64_zero (local.get 0)))))
  (func (type $t)
    (call_indirect (type $t) (local.get 0) (ref.is_null (table.get 0 (i32.const 0))))))
