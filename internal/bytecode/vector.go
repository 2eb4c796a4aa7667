package bytecode

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
)

// accessForm is how a vector load or store is built from a scalar one.
type accessForm uint8

const (
	splatLoad accessForm = iota // the scalar fills every lane, and the lanes may then be widened
	zeroLoad                    // the scalar replaces lane 0 of a zero vector
	laneLoad                    // the scalar replaces a lane of the operand
	laneStore                   // the scalar is a lane of the operand
)

// vectorAccess is a vector load or store of less than 16 bytes.
type vectorAccess struct {
	name                  string
	form                  accessForm
	scalar, vector, widen op.Op
}

var vectorAccesses = map[uint32]vectorAccess{
	0xfd0001: {"v128.load8x8_s", splatLoad, op.I64Load, op.I64x2Splat, op.I16x8ExtendLowI8x16S},
	0xfd0002: {"v128.load8x8_u", splatLoad, op.I64Load, op.I64x2Splat, op.I16x8ExtendLowI8x16U},
	0xfd0003: {"v128.load16x4_s", splatLoad, op.I64Load, op.I64x2Splat, op.I32x4ExtendLowI16x8S},
	0xfd0004: {"v128.load16x4_u", splatLoad, op.I64Load, op.I64x2Splat, op.I32x4ExtendLowI16x8U},
	0xfd0005: {"v128.load32x2_s", splatLoad, op.I64Load, op.I64x2Splat, op.I64x2ExtendLowI32x4S},
	0xfd0006: {"v128.load32x2_u", splatLoad, op.I64Load, op.I64x2Splat, op.I64x2ExtendLowI32x4U},
	0xfd0007: {"v128.load8_splat", splatLoad, op.I32Load8U, op.I8x16Splat, op.Invalid},
	0xfd0008: {"v128.load16_splat", splatLoad, op.I32Load16U, op.I16x8Splat, op.Invalid},
	0xfd0009: {"v128.load32_splat", splatLoad, op.I32Load, op.I32x4Splat, op.Invalid},
	0xfd000a: {"v128.load64_splat", splatLoad, op.I64Load, op.I64x2Splat, op.Invalid},
	0xfd0054: {"v128.load8_lane", laneLoad, op.I32Load8U, op.I8x16ReplaceLane, op.Invalid},
	0xfd0055: {"v128.load16_lane", laneLoad, op.I32Load16U, op.I16x8ReplaceLane, op.Invalid},
	0xfd0056: {"v128.load32_lane", laneLoad, op.I32Load, op.I32x4ReplaceLane, op.Invalid},
	0xfd0057: {"v128.load64_lane", laneLoad, op.I64Load, op.I64x2ReplaceLane, op.Invalid},
	0xfd0058: {"v128.store8_lane", laneStore, op.I32Store8, op.I8x16ExtractLaneU, op.Invalid},
	0xfd0059: {"v128.store16_lane", laneStore, op.I32Store16, op.I16x8ExtractLaneU, op.Invalid},
	0xfd005a: {"v128.store32_lane", laneStore, op.I32Store, op.I32x4ExtractLane, op.Invalid},
	0xfd005b: {"v128.store64_lane", laneStore, op.I64Store, op.I64x2ExtractLane, op.Invalid},
	0xfd005c: {"v128.load32_zero", zeroLoad, op.I32Load, op.I32x4ReplaceLane, op.Invalid},
	0xfd005d: {"v128.load64_zero", zeroLoad, op.I64Load, op.I64x2ReplaceLane, op.Invalid},
}

func (t *translator) vectorAccess(a vectorAccess) {
	offset := t.memarg(a.scalar)
	switch a.form {
	case splatLoad:
		t.access(a.scalar, offset)
		t.compute(a.vector, 0)
		if a.widen != op.Invalid {
			t.compute(a.widen, 0)
		}
	case zeroLoad:
		t.vectorConst(op.Vector{})
		t.loadLane(a, offset, 0)
	case laneLoad:
		t.loadLane(a, offset, t.lane(a.vector))
	case laneStore:
		t.compute(a.vector, t.lane(a.vector))
		t.access(a.scalar, offset)
	}
}

// loadLane loads the scalar over its address, which leaves the vector above it untouched.
func (t *translator) loadLane(a vectorAccess, offset, lane uint64) {
	vector := t.slot(t.pop(wasm.V128))
	t.access(a.scalar, offset)
	scalar := t.slot(t.pop(anyType))
	t.produce(wasm.V128, Instr{Kind: Compute, Op: a.vector, Type: op.V128, A: vector, B: scalar, Imm: lane})
}

// lane reads the lane of an operation that has one.
func (t *translator) lane(o op.Op) uint64 {
	if lanes := o.Info().Lanes; lanes != 0 {
		return uint64(t.laneBelow(lanes))
	}
	return 0
}

func (t *translator) laneBelow(lanes byte) byte {
	lane := t.r.Byte()
	if lane >= lanes {
		t.fail(wasm.Invalid, "invalid lane index %d: %s has %d lanes", lane, opcodeName(t.opcode), lanes)
	}
	return lane
}

func (t *translator) vectorConst(v op.Vector) {
	t.produce(wasm.V128, Instr{Kind: ConstVector, Type: op.V128, Imm: uint64(len(t.f.Vectors))})
	if !t.dead {
		t.f.Vectors = append(t.f.Vectors, v)
	}
}

func (t *translator) shuffle() {
	var halves [2]uint64
	for i := range 16 {
		halves[i/8] |= uint64(t.laneBelow(32)) << (i % 8 * 8)
	}
	t.vectorConst(op.Vector{Lo: halves[0], Hi: halves[1]})
	t.compute(op.I8x16Shuffle, 0)
}
