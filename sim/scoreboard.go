package sim

import "github.com/rawvm/rawvm/target/mesh"

// slot is something in a tile that an instruction can keep busy: a register, under its own number, or a divider.
type slot uint8

// noSlot is never busy.
const noSlot = slot(mesh.NoReg)

func resultSlot(r mesh.Reg) slot {
	if r == mesh.Net {
		return noSlot
	}
	return slot(r)
}

func dividerSlot(d mesh.Divider) slot {
	if d == mesh.NoDivider {
		return noSlot
	}
	return slot(mesh.Net) + slot(d)
}

// scoreboard holds the cycle from which each slot is free. The fast engine keeps one at translation time too.
type scoreboard [256]int64

// earliest is the first cycle in which an instruction's guard is ready. If that enables it, its sources must be ready
// too, its divider free, and its results due after those of earlier writes. A message's further registers aside.
func (b *scoreboard) earliest(in *instr, enabled bool) int64 {
	if !enabled {
		return b[in.Guard]
	}
	inOrder := max(b[in.result], b[in.result2]) + 1 - int64(in.latency)
	return max(b[in.Guard], b[in.A], b[in.B], b[in.C], b[in.divider], inOrder)
}

// hazards yields each slot that an instruction waits for if its guard holds, the guard first, and by how many cycles
// the instruction may precede the slot's being free.
func (in *instr) hazards(yield func(s slot, lead int64) bool) {
	some := func(first slot, count int32, lead int64) bool {
		for s := first; first != noSlot && first != slot(mesh.Net) && s < first+slot(count); s++ {
			if !yield(s, lead) {
				return false
			}
		}
		return true
	}
	count, lead := int32(1), int64(in.latency)-1
	if in.Kind.IsMessage() {
		count = in.Imm
	}
	_ = some(slot(in.Guard), 1, 0) && some(slot(in.A), 1, 0) && some(slot(in.B), count, 0) && some(slot(in.C), 1, 0) &&
		some(in.divider, 1, 0) && some(in.result, count, lead) && some(in.result2, 1, lead)
}

// issue marks what an instruction that issues in the cycle keeps busy, and returns until when.
func (b *scoreboard) issue(in *instr, cycle int64) int64 {
	done := cycle + int64(in.latency)
	b[in.result], b[in.result2], b[in.divider] = done, done, done
	b[noSlot] = 0
	return done
}
