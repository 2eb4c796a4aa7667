package op

// EvalVector computes a vector operation other than a load or a store. Operands that it lacks are ignored.
func EvalVector(o Op, a, b, c Vector, lane uint8) Vector {
	switch o {
	case V128Not:
		return Vector{^a.Lo, ^a.Hi}
	case V128And:
		return Vector{a.Lo & b.Lo, a.Hi & b.Hi}
	case V128Andnot:
		return Vector{a.Lo &^ b.Lo, a.Hi &^ b.Hi}
	case V128Or:
		return Vector{a.Lo | b.Lo, a.Hi | b.Hi}
	case V128Xor:
		return Vector{a.Lo ^ b.Lo, a.Hi ^ b.Hi}
	case V128Bitselect:
		return choose(a, b, c)
	case V128AnyTrue:
		return Vector{Lo: truth(a != Vector{})}
	case I8x16Shuffle:
		return shuffle(a, b, c)
	case I8x16Swizzle:
		return swizzle(a, b)
	case I8x16Splat:
		return splat[uint8](a.Lo)
	case I8x16ExtractLaneS:
		return Vector{Lo: uint64(uint32(extract[int8](a, lane)))}
	case I8x16ExtractLaneU:
		return Vector{Lo: extract[uint8](a, lane)}
	case I8x16ReplaceLane:
		return replace[uint8](a, lane, b.Lo)
	case I8x16Eq:
		return compare[uint8](a, b, EvalI64Eq)
	case I8x16Ne:
		return compare[uint8](a, b, EvalI64Ne)
	case I8x16LtS:
		return compare[int8](a, b, EvalI64LtS)
	case I8x16LtU:
		return compare[uint8](a, b, EvalI64LtU)
	case I8x16GtS:
		return compare[int8](a, b, EvalI64GtS)
	case I8x16GtU:
		return compare[uint8](a, b, EvalI64GtU)
	case I8x16LeS:
		return compare[int8](a, b, EvalI64LeS)
	case I8x16LeU:
		return compare[uint8](a, b, EvalI64LeU)
	case I8x16GeS:
		return compare[int8](a, b, EvalI64GeS)
	case I8x16GeU:
		return compare[uint8](a, b, EvalI64GeU)
	case I8x16Abs:
		return each[int8](a, absolute)
	case I8x16Neg:
		return zip[uint8](Vector{}, a, EvalI64Sub)
	case I8x16Popcnt:
		return each[uint8](a, EvalI64Popcnt)
	case I8x16AllTrue:
		return Vector{Lo: truth(compare[uint8](a, Vector{}, EvalI64Eq) == Vector{})}
	case I8x16Bitmask:
		return bitmask[int8](a)
	case I8x16NarrowI16x8S:
		return narrow[int16](a, b, clamp[int8])
	case I8x16NarrowI16x8U:
		return narrow[int16](a, b, clamp[uint8])
	case I8x16Shl:
		return shift[uint8](a, b.Lo, EvalI64Shl)
	case I8x16ShrS:
		return shift[int8](a, b.Lo, EvalI64ShrS)
	case I8x16ShrU:
		return shift[uint8](a, b.Lo, EvalI64ShrU)
	case I8x16Add:
		return zip[uint8](a, b, EvalI64Add)
	case I8x16AddSatS:
		return zip[int8](a, b, addSaturating[int8])
	case I8x16AddSatU:
		return zip[uint8](a, b, addSaturating[uint8])
	case I8x16Sub:
		return zip[uint8](a, b, EvalI64Sub)
	case I8x16SubSatS:
		return zip[int8](a, b, subSaturating[int8])
	case I8x16SubSatU:
		return zip[uint8](a, b, subSaturating[uint8])
	case I8x16MinS:
		return zip[int8](a, b, lesser)
	case I8x16MinU:
		return zip[uint8](a, b, lesser)
	case I8x16MaxS:
		return zip[int8](a, b, greater)
	case I8x16MaxU:
		return zip[uint8](a, b, greater)
	case I8x16AvgrU:
		return zip[uint8](a, b, average)
	case I16x8Splat:
		return splat[uint16](a.Lo)
	case I16x8ExtractLaneS:
		return Vector{Lo: uint64(uint32(extract[int16](a, lane)))}
	case I16x8ExtractLaneU:
		return Vector{Lo: extract[uint16](a, lane)}
	case I16x8ReplaceLane:
		return replace[uint16](a, lane, b.Lo)
	case I16x8Eq:
		return compare[uint16](a, b, EvalI64Eq)
	case I16x8Ne:
		return compare[uint16](a, b, EvalI64Ne)
	case I16x8LtS:
		return compare[int16](a, b, EvalI64LtS)
	case I16x8LtU:
		return compare[uint16](a, b, EvalI64LtU)
	case I16x8GtS:
		return compare[int16](a, b, EvalI64GtS)
	case I16x8GtU:
		return compare[uint16](a, b, EvalI64GtU)
	case I16x8LeS:
		return compare[int16](a, b, EvalI64LeS)
	case I16x8LeU:
		return compare[uint16](a, b, EvalI64LeU)
	case I16x8GeS:
		return compare[int16](a, b, EvalI64GeS)
	case I16x8GeU:
		return compare[uint16](a, b, EvalI64GeU)
	case I16x8ExtaddPairwiseI8x16S:
		return each[uint16](a, addHalves[int8])
	case I16x8ExtaddPairwiseI8x16U:
		return each[uint16](a, addHalves[uint8])
	case I16x8Abs:
		return each[int16](a, absolute)
	case I16x8Neg:
		return zip[uint16](Vector{}, a, EvalI64Sub)
	case I16x8Q15mulrSatS:
		return zip[int16](a, b, q15Multiply)
	case I16x8AllTrue:
		return Vector{Lo: truth(compare[uint16](a, Vector{}, EvalI64Eq) == Vector{})}
	case I16x8Bitmask:
		return bitmask[int16](a)
	case I16x8NarrowI32x4S:
		return narrow[int32](a, b, clamp[int16])
	case I16x8NarrowI32x4U:
		return narrow[int32](a, b, clamp[uint16])
	case I16x8ExtendLowI8x16S:
		return spread[int8](a.Lo)
	case I16x8ExtendHighI8x16S:
		return spread[int8](a.Hi)
	case I16x8ExtendLowI8x16U:
		return spread[uint8](a.Lo)
	case I16x8ExtendHighI8x16U:
		return spread[uint8](a.Hi)
	case I16x8Shl:
		return shift[uint16](a, b.Lo, EvalI64Shl)
	case I16x8ShrS:
		return shift[int16](a, b.Lo, EvalI64ShrS)
	case I16x8ShrU:
		return shift[uint16](a, b.Lo, EvalI64ShrU)
	case I16x8Add:
		return zip[uint16](a, b, EvalI64Add)
	case I16x8AddSatS:
		return zip[int16](a, b, addSaturating[int16])
	case I16x8AddSatU:
		return zip[uint16](a, b, addSaturating[uint16])
	case I16x8Sub:
		return zip[uint16](a, b, EvalI64Sub)
	case I16x8SubSatS:
		return zip[int16](a, b, subSaturating[int16])
	case I16x8SubSatU:
		return zip[uint16](a, b, subSaturating[uint16])
	case I16x8Mul:
		return zip[uint16](a, b, EvalI64Mul)
	case I16x8MinS:
		return zip[int16](a, b, lesser)
	case I16x8MinU:
		return zip[uint16](a, b, lesser)
	case I16x8MaxS:
		return zip[int16](a, b, greater)
	case I16x8MaxU:
		return zip[uint16](a, b, greater)
	case I16x8AvgrU:
		return zip[uint16](a, b, average)
	case I16x8ExtmulLowI8x16S:
		return zip[uint16](spread[int8](a.Lo), spread[int8](b.Lo), EvalI64Mul)
	case I16x8ExtmulHighI8x16S:
		return zip[uint16](spread[int8](a.Hi), spread[int8](b.Hi), EvalI64Mul)
	case I16x8ExtmulLowI8x16U:
		return zip[uint16](spread[uint8](a.Lo), spread[uint8](b.Lo), EvalI64Mul)
	case I16x8ExtmulHighI8x16U:
		return zip[uint16](spread[uint8](a.Hi), spread[uint8](b.Hi), EvalI64Mul)
	case I32x4Splat:
		return splat[uint32](a.Lo)
	case I32x4ExtractLane:
		return Vector{Lo: extract[uint32](a, lane)}
	case I32x4ReplaceLane:
		return replace[uint32](a, lane, b.Lo)
	case I32x4Eq:
		return compare[uint32](a, b, EvalI64Eq)
	case I32x4Ne:
		return compare[uint32](a, b, EvalI64Ne)
	case I32x4LtS:
		return compare[int32](a, b, EvalI64LtS)
	case I32x4LtU:
		return compare[uint32](a, b, EvalI64LtU)
	case I32x4GtS:
		return compare[int32](a, b, EvalI64GtS)
	case I32x4GtU:
		return compare[uint32](a, b, EvalI64GtU)
	case I32x4LeS:
		return compare[int32](a, b, EvalI64LeS)
	case I32x4LeU:
		return compare[uint32](a, b, EvalI64LeU)
	case I32x4GeS:
		return compare[int32](a, b, EvalI64GeS)
	case I32x4GeU:
		return compare[uint32](a, b, EvalI64GeU)
	case I32x4ExtaddPairwiseI16x8S:
		return each[uint32](a, addHalves[int16])
	case I32x4ExtaddPairwiseI16x8U:
		return each[uint32](a, addHalves[uint16])
	case I32x4Abs:
		return each[int32](a, absolute)
	case I32x4Neg:
		return zip[uint32](Vector{}, a, EvalI64Sub)
	case I32x4AllTrue:
		return Vector{Lo: truth(compare[uint32](a, Vector{}, EvalI64Eq) == Vector{})}
	case I32x4Bitmask:
		return bitmask[int32](a)
	case I32x4ExtendLowI16x8S:
		return spread[int16](a.Lo)
	case I32x4ExtendHighI16x8S:
		return spread[int16](a.Hi)
	case I32x4ExtendLowI16x8U:
		return spread[uint16](a.Lo)
	case I32x4ExtendHighI16x8U:
		return spread[uint16](a.Hi)
	case I32x4Shl:
		return shift[uint32](a, b.Lo, EvalI64Shl)
	case I32x4ShrS:
		return shift[int32](a, b.Lo, EvalI64ShrS)
	case I32x4ShrU:
		return shift[uint32](a, b.Lo, EvalI64ShrU)
	case I32x4Add:
		return zip[uint32](a, b, EvalI64Add)
	case I32x4Sub:
		return zip[uint32](a, b, EvalI64Sub)
	case I32x4Mul:
		return zip[uint32](a, b, EvalI64Mul)
	case I32x4MinS:
		return zip[int32](a, b, lesser)
	case I32x4MinU:
		return zip[uint32](a, b, lesser)
	case I32x4MaxS:
		return zip[int32](a, b, greater)
	case I32x4MaxU:
		return zip[uint32](a, b, greater)
	case I32x4DotI16x8S:
		return zip[uint32](a, b, dot)
	case I32x4ExtmulLowI16x8S:
		return zip[uint32](spread[int16](a.Lo), spread[int16](b.Lo), EvalI64Mul)
	case I32x4ExtmulHighI16x8S:
		return zip[uint32](spread[int16](a.Hi), spread[int16](b.Hi), EvalI64Mul)
	case I32x4ExtmulLowI16x8U:
		return zip[uint32](spread[uint16](a.Lo), spread[uint16](b.Lo), EvalI64Mul)
	case I32x4ExtmulHighI16x8U:
		return zip[uint32](spread[uint16](a.Hi), spread[uint16](b.Hi), EvalI64Mul)
	case I32x4TruncSatF32x4S:
		return each[uint32](a, EvalI32TruncSatF32S)
	case I32x4TruncSatF32x4U:
		return each[uint32](a, EvalI32TruncSatF32U)
	case I32x4TruncSatF64x2SZero:
		return narrow[uint64](a, Vector{}, EvalI32TruncSatF64S)
	case I32x4TruncSatF64x2UZero:
		return narrow[uint64](a, Vector{}, EvalI32TruncSatF64U)
	case I64x2Splat:
		return splat[uint64](a.Lo)
	case I64x2ExtractLane:
		return Vector{Lo: extract[uint64](a, lane)}
	case I64x2ReplaceLane:
		return replace[uint64](a, lane, b.Lo)
	case I64x2Abs:
		return each[int64](a, absolute)
	case I64x2Neg:
		return zip[uint64](Vector{}, a, EvalI64Sub)
	case I64x2AllTrue:
		return Vector{Lo: truth(compare[uint64](a, Vector{}, EvalI64Eq) == Vector{})}
	case I64x2Bitmask:
		return bitmask[int64](a)
	case I64x2ExtendLowI32x4S:
		return spread[int32](a.Lo)
	case I64x2ExtendHighI32x4S:
		return spread[int32](a.Hi)
	case I64x2ExtendLowI32x4U:
		return spread[uint32](a.Lo)
	case I64x2ExtendHighI32x4U:
		return spread[uint32](a.Hi)
	case I64x2Shl:
		return shift[uint64](a, b.Lo, EvalI64Shl)
	case I64x2ShrS:
		return shift[int64](a, b.Lo, EvalI64ShrS)
	case I64x2ShrU:
		return shift[uint64](a, b.Lo, EvalI64ShrU)
	case I64x2Add:
		return zip[uint64](a, b, EvalI64Add)
	case I64x2Sub:
		return zip[uint64](a, b, EvalI64Sub)
	case I64x2Mul:
		return zip[uint64](a, b, EvalI64Mul)
	case I64x2Eq:
		return compare[uint64](a, b, EvalI64Eq)
	case I64x2Ne:
		return compare[uint64](a, b, EvalI64Ne)
	case I64x2LtS:
		return compare[int64](a, b, EvalI64LtS)
	case I64x2GtS:
		return compare[int64](a, b, EvalI64GtS)
	case I64x2LeS:
		return compare[int64](a, b, EvalI64LeS)
	case I64x2GeS:
		return compare[int64](a, b, EvalI64GeS)
	case I64x2ExtmulLowI32x4S:
		return zip[uint64](spread[int32](a.Lo), spread[int32](b.Lo), EvalI64Mul)
	case I64x2ExtmulHighI32x4S:
		return zip[uint64](spread[int32](a.Hi), spread[int32](b.Hi), EvalI64Mul)
	case I64x2ExtmulLowI32x4U:
		return zip[uint64](spread[uint32](a.Lo), spread[uint32](b.Lo), EvalI64Mul)
	case I64x2ExtmulHighI32x4U:
		return zip[uint64](spread[uint32](a.Hi), spread[uint32](b.Hi), EvalI64Mul)
	case F32x4Splat:
		return splat[uint32](a.Lo)
	case F32x4ExtractLane:
		return Vector{Lo: extract[uint32](a, lane)}
	case F32x4ReplaceLane:
		return replace[uint32](a, lane, b.Lo)
	case F32x4Eq:
		return compare[uint32](a, b, EvalF32Eq)
	case F32x4Ne:
		return compare[uint32](a, b, EvalF32Ne)
	case F32x4Lt:
		return compare[uint32](a, b, EvalF32Lt)
	case F32x4Gt:
		return compare[uint32](a, b, EvalF32Gt)
	case F32x4Le:
		return compare[uint32](a, b, EvalF32Le)
	case F32x4Ge:
		return compare[uint32](a, b, EvalF32Ge)
	case F32x4DemoteF64x2Zero:
		return narrow[uint64](a, Vector{}, EvalF32DemoteF64)
	case F32x4Ceil:
		return each[uint32](a, EvalF32Ceil)
	case F32x4Floor:
		return each[uint32](a, EvalF32Floor)
	case F32x4Trunc:
		return each[uint32](a, EvalF32Trunc)
	case F32x4Nearest:
		return each[uint32](a, EvalF32Nearest)
	case F32x4Abs:
		return each[uint32](a, EvalF32Abs)
	case F32x4Neg:
		return each[uint32](a, EvalF32Neg)
	case F32x4Sqrt:
		return each[uint32](a, EvalF32Sqrt)
	case F32x4Add:
		return zip[uint32](a, b, EvalF32Add)
	case F32x4Sub:
		return zip[uint32](a, b, EvalF32Sub)
	case F32x4Mul:
		return zip[uint32](a, b, EvalF32Mul)
	case F32x4Div:
		return zip[uint32](a, b, EvalF32Div)
	case F32x4Min:
		return zip[uint32](a, b, EvalF32Min)
	case F32x4Max:
		return zip[uint32](a, b, EvalF32Max)
	case F32x4Pmin:
		return choose(b, a, compare[uint32](b, a, EvalF32Lt))
	case F32x4Pmax:
		return choose(b, a, compare[uint32](a, b, EvalF32Lt))
	case F32x4ConvertI32x4S:
		return each[uint32](a, EvalF32ConvertI32S)
	case F32x4ConvertI32x4U:
		return each[uint32](a, EvalF32ConvertI32U)
	case F64x2Splat:
		return splat[uint64](a.Lo)
	case F64x2ExtractLane:
		return Vector{Lo: extract[uint64](a, lane)}
	case F64x2ReplaceLane:
		return replace[uint64](a, lane, b.Lo)
	case F64x2Eq:
		return compare[uint64](a, b, EvalF64Eq)
	case F64x2Ne:
		return compare[uint64](a, b, EvalF64Ne)
	case F64x2Lt:
		return compare[uint64](a, b, EvalF64Lt)
	case F64x2Gt:
		return compare[uint64](a, b, EvalF64Gt)
	case F64x2Le:
		return compare[uint64](a, b, EvalF64Le)
	case F64x2Ge:
		return compare[uint64](a, b, EvalF64Ge)
	case F64x2PromoteLowF32x4:
		return each[uint64](spread[uint32](a.Lo), EvalF64PromoteF32)
	case F64x2Ceil:
		return each[uint64](a, EvalF64Ceil)
	case F64x2Floor:
		return each[uint64](a, EvalF64Floor)
	case F64x2Trunc:
		return each[uint64](a, EvalF64Trunc)
	case F64x2Nearest:
		return each[uint64](a, EvalF64Nearest)
	case F64x2Abs:
		return each[uint64](a, EvalF64Abs)
	case F64x2Neg:
		return each[uint64](a, EvalF64Neg)
	case F64x2Sqrt:
		return each[uint64](a, EvalF64Sqrt)
	case F64x2Add:
		return zip[uint64](a, b, EvalF64Add)
	case F64x2Sub:
		return zip[uint64](a, b, EvalF64Sub)
	case F64x2Mul:
		return zip[uint64](a, b, EvalF64Mul)
	case F64x2Div:
		return zip[uint64](a, b, EvalF64Div)
	case F64x2Min:
		return zip[uint64](a, b, EvalF64Min)
	case F64x2Max:
		return zip[uint64](a, b, EvalF64Max)
	case F64x2Pmin:
		return choose(b, a, compare[uint64](b, a, EvalF64Lt))
	case F64x2Pmax:
		return choose(b, a, compare[uint64](a, b, EvalF64Lt))
	case F64x2ConvertLowI32x4S:
		return each[uint64](spread[uint32](a.Lo), EvalF64ConvertI32S)
	case F64x2ConvertLowI32x4U:
		return each[uint64](spread[uint32](a.Lo), EvalF64ConvertI32U)
	default:
		panic("op: EvalVector of " + o.String())
	}
}
