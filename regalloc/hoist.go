package regalloc

import "slices"

// hoistEdge does the moves of the likeliest edge out of b before its branch, if the other edges would not notice.
// That leaves the edge's block empty, and a back end can then branch straight past it: a loop whose back edge
// needs a move is spared a second jump.
func (a *allocator) hoistEdge(b int32) {
	block := &a.f.Blocks[b]
	e, branch := block.Succs[a.blocks[b].likeliest], block.End-1
	if !a.onlyJumps(e) || a.f.Instrs[branch].Call {
		return
	}
	first, edge := len(a.emitted), &a.blocks[e]
	a.emitEdge(e, branch)
	moves := a.emitted[first:]
	if len(moves) == 0 {
		return
	}
	var elsewhere float32
	for _, s := range block.Succs {
		if s != e {
			elsewhere += a.blocks[s].freq
			a.markLiveIn(s)
		}
	}
	if float32(len(moves))*elsewhere < nearly*edge.freq && !slices.ContainsFunc(moves, func(m Move) bool { return a.harmsExit(m, b) }) {
		edge.edgeMoves, edge.arguments = extent{}, extent{}
	} else {
		a.emitted = a.emitted[:first]
	}
	a.clearLiveOut(b)
}

// harmsExit says whether m overwrites something that b's terminator reads, or that is marked as live after it.
func (a *allocator) harmsExit(m Move, b int32) bool {
	if m.To.Kind == InSlot {
		return a.values[m.VReg].spill == none || m.To != a.resolve(slotOf(m.VReg))
	}
	return slices.Contains(a.result.LocsOf(a.f, a.f.Blocks[b].End-1), m.To) ||
		slices.ContainsFunc(within(a.holdings, a.blocks[b].exit), func(h holding) bool {
			val := &a.values[h.value]
			return a.inRegister(h.reg) == m.To && (val.constant || a.isLive(val))
		})
}

// reloadLead is how many instructions can run while a reload is under way, on a machine that would otherwise wait.
const reloadLead = 2

// advanceReloads starts the reloads among a block's moves early, where their registers are lying idle.
func (a *allocator) advanceReloads(moves []Move, firstInstr int32) {
	for k, m := range moves {
		if m.From.Kind != InSlot || m.To == a.scratchFor(m.VReg) {
			continue
		}
		for range reloadLead {
			if k > 0 && moves[k-1].Before == m.Before {
				other := moves[k-1]
				if other.From.Kind == InSlot || other.From == m.To || other.To == m.To || other.To == m.From {
					break
				}
				moves[k] = other
				k--
				continue
			}
			if m.Before == firstInstr || a.f.Instrs[m.Before-1].Call {
				break
			}
			if locs := a.result.LocsOf(a.f, m.Before-1); slices.Contains(locs, m.To) || slices.Contains(locs, m.From) {
				break
			}
			m.Before--
		}
		moves[k] = m
	}
}
