package sim

import "github.com/rawvm/rawvm/target/mesh"

// reader reads tile code for a translation, and remembers every address that the translation depends on.
type reader struct {
	sim  *Sim
	read []int32 // nil if it need not remember
}

func newReader(s *Sim) reader { return reader{s, make([]int32, 0, 64)} }

// at is the instruction at an address, or nil if there is none.
func (r *reader) at(pc int32) *instr {
	in := r.sim.instrAt(pc)
	if in != nil && r.read != nil {
		r.read = append(r.read, pc)
	}
	return in
}

// lookAhead visits each instruction that could issue in fewer than so many cycles, if the one at pc issues in cycle 0.
// It passes nil where it cannot tell what comes next. It stops when visit returns false, and reports whether it did not.
func (r *reader) lookAhead(pc int32, cycles int64, visit func(in *instr, cycle int64) bool) bool {
	penalty, budget := int64(r.sim.machine.BranchPenalty), 32+4*cycles
	var from func(pc int32, cycle int64) bool
	from = func(pc int32, cycle int64) bool {
		for ; cycle < cycles; pc++ {
			in := r.at(pc)
			if budget--; in == nil || budget < 0 {
				return visit(nil, cycle)
			}
			if !visit(in, cycle) {
				return false
			}
			cycle++
			if !in.isBranch() && in.Kind != mesh.Halt {
				continue
			}
			taken := cycle
			if in.isBranch() && !in.predictsTaken() {
				taken += penalty
			}
			if in.isIndirect() || in.Kind == mesh.Halt {
				if taken < cycles && !visit(nil, taken) {
					return false
				}
			} else if !from(in.Imm, taken) {
				return false
			}
			if !in.isConditional() {
				break
			}
			if in.Likely {
				cycle += penalty
			}
		}
		return true
	}
	return from(pc, 0)
}

// matters reports whether a slot that is busy for so many cycles could delay the code from pc on. In scheduled code
// most cannot, and translated code need not keep track of them.
func (r *reader) matters(s slot, cycles int64, pc int32) bool {
	return !r.lookAhead(pc, cycles, func(in *instr, _ int64) bool {
		if in == nil {
			return false
		}
		for hazard := range in.hazards {
			if hazard == s {
				return false
			}
		}
		return true
	})
}
