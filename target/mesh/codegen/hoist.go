package codegen

import (
	"slices"

	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
)

// Control speculation. A load through the cache is scheduled as two instructions. The earlyLoad reads tile memory
// and cannot fail, so it may rise above branches, guards, traps and the stores that do not touch its bytes. The
// checkLoad stays where the load was, and only there does a miss fetch a line or a bad address trap. A few of the
// load's uses may rise with it, and the check's slow path then does those again:
//
//	i32.load.spec v, [x]
//	f64.convert_i32_s w, v
//	(p1) jump elsewhere
//	check v, slow          ; slow: loads v through the runtime, converts it again, and comes back
//
// While they are scheduled, both halves go by the load's own name. Afterwards, what was computed before the check
// gets provisional names, and the check defines the real ones in the same registers.

// maxEarlyUses is how many instructions may run on a load's value before its check.
const maxEarlyUses = 3

// splitLoads gives instructions with each unguarded cachedLoad in two halves.
func (c *compiler) splitLoads(instrs []instr) []instr {
	splits := func(in instr) bool { return in.form == cachedLoad && !in.isGuarded() }
	if !c.options.HoistLoads || !slices.ContainsFunc(instrs, splits) {
		return instrs
	}
	out := make([]instr, 0, len(instrs)+len(instrs)/4)
	for _, in := range instrs {
		if splits(in) {
			early := instr{Instr: in.Instr, form: earlyLoad, dst: in.dst, src: sources{in.src[0]}, origin: in.origin}
			early.Imm, early.Speculative = in.cached.tileOffset, true
			out = append(out, early)
			in.form, in.dst, in.src[priorSource] = checkLoad, none, in.dst
		}
		out = append(out, in)
	}
	return out
}

// hoistsBetter reports whether the body of a loop, with its loads split, takes fewer cycles
// than a pipeline's trip does with its loads whole.
func (c *compiler) hoistsBetter(instrs []instr, pipelined int32) bool {
	if !c.options.HoistLoads || !slices.ContainsFunc(instrs, func(in instr) bool { return in.form == cachedLoad }) {
		return false
	}
	_, table := c.timetable(instrs)
	const branch = 1
	// The trace's opening lookups will move into the trip before, and its first loads need not wait for them.
	advanced := int32(2*c.Machine.LoadLatency + 2*c.Machine.ALULatency)
	return table.End.Tiles[0]+branch-advanced < pipelined
}

// awaitChecks orders what depends on a load after its check, except for the few instructions that can be redone.
func (c *compiler) awaitChecks(s *stretch) {
	nodes := s.graph.Nodes
	// checkOf gives the check that each node's value awaits, and early counts the uses of a check that do not.
	checkOf, early := slices.Repeat([]int32{schedule.NoNode}, len(nodes)), make([]uint8, len(nodes))
	for n, in := range s.instrOf {
		node := &nodes[n]
		if in == nil {
			continue
		}
		var checks []int32
		for _, v := range node.Operands {
			if check := checkOf[v]; check != schedule.NoNode && !slices.Contains(checks, check) {
				checks = append(checks, check)
			}
		}
		if len(checks) == 1 && c.canRedo(in, node) && early[checks[0]] < maxEarlyUses {
			checkOf[n] = checks[0]
			early[checks[0]]++
		} else if checks != nil {
			node.After = slices.Concat(node.After, checks)
		}
		if in.form == checkLoad {
			load := c.nodeOf[in.src[priorSource]]
			checkOf[load] = int32(n)
			if in.cached.check != byRange { // it looks at the address, and need not wait for the value
				node.Operands = slices.DeleteFunc(node.Operands, func(v int32) bool { return v == load })
				node.After = append(slices.Clip(node.After), load)
			}
		}
	}
}

func (c *compiler) canRedo(in *instr, node *schedule.Node) bool {
	return in.form == plain && (in.effect == pure || in.effect == lookup) && !in.isGuarded() && node.Divider == mesh.NoDivider &&
		c.regs.info[in.dst].Class == wordClass && !in.IsVector() && node.Issue == 1
}

// settleLoads gives provisional names to what scheduled instructions compute before its check. Halves that have
// stayed together become one again.
func (c *compiler) settleLoads(instrs []instr) []instr {
	provisional, loadOf, redo := map[vreg]vreg{}, map[vreg]vreg{}, map[vreg][]instr{}
	postpone := func(in *instr, load vreg) {
		provisional[in.dst], loadOf[in.dst] = c.regs.add(c.regs.info[in.dst]), load
		in.dst = provisional[in.dst]
	}
	out := instrs[:0]
	for i := 0; i < len(instrs); i++ {
		in := instrs[i]
		switch in.form {
		case earlyLoad:
			if check := instrs[i+1]; check.form == checkLoad && check.src[priorSource] == in.dst {
				check.form, check.dst, check.src[priorSource] = cachedLoad, in.dst, none
				in = check
				i++
			} else {
				postpone(&in, in.dst)
			}
		case checkLoad:
			load := in.src[priorSource]
			in.dst, in.src[priorSource], in.redo = load, provisional[load], redo[load]
			delete(provisional, load)
			for _, again := range in.redo {
				delete(provisional, again.dst)
			}
		default:
			if at := slices.IndexFunc(in.src[:], func(v vreg) bool { return len(provisional) > 0 && provisional[v] != none }); at >= 0 {
				again, load := in, loadOf[in.src[at]]
				in.rename(provisional)
				postpone(&in, load)
				again.src[priorSource] = in.dst
				redo[load] = append(redo[load], again)
			}
		}
		out = append(out, in)
	}
	return out
}

// makes reports whether a check defines a value.
func (in *instr) makes(v vreg) bool {
	return v == in.dst || slices.ContainsFunc(in.redo, func(again instr) bool { return again.dst == v })
}
