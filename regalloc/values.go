package regalloc

const (
	noValue VReg  = -1
	none    int32 = -1
)

// value is what the allocator knows about a VReg.
type value struct {
	block  int32 // that defines it
	def    int32 // the instruction that defines it, or its index among the block's parameters
	global int32 // its bit in live sets, if it outlives its block; until those are made, the rank of its last use
	spill  int32 // its index in spills, if it needs a slot
	index  int32 // its place in whichever sparse set is in use

	// It would like the register hint, or else that of the parameter which it will become.
	becomes  VReg
	hintFreq float32 // how often the hint would save a move

	next     int32 // the next instruction to need it in a register; good while seen is the scan's stamp
	seen     int32
	lastRead int32 // the stamp of the last block to read it from a register

	class    Class
	constant bool
	param    bool
	unused   bool // a parameter that nothing reads
	saved    bool // its slot holds it, as well as reg

	reg   reg // where it is now
	hint  reg
	last  reg // where it was last
	entry reg // where a parameter arrives, or is expected to
	home  reg // where the innermost loop's header has it, if homes agrees
}

type valueTable struct {
	values  []value
	hasRefs bool
	calls   int
}

// isParamOf says whether block b has the value as a parameter.
func (v *value) isParamOf(b int32) bool { return v.param && v.block == b }

// isResultIn says whether an instruction of block b defines the value.
func (v *value) isResultIn(b int32) bool { return v.block == b && !v.param }

// passedFrom is the value at the end of pred that is v at the start of its successor b.
func (a *allocator) passedFrom(pred, b int32, v VReg) VReg {
	if val := &a.values[v]; val.isParamOf(b) {
		return a.f.Blocks[pred].Args[val.def]
	}
	return v
}

// findDefinitions fills in values, and checks each operand on its own.
func (a *allocator) findDefinitions() {
	f := a.f
	a.values, a.hasRefs = sized(a.values, len(f.VRegs)), false
	blank := value{
		block: none, global: none, spill: none, becomes: noValue,
		reg: noReg, hint: noReg, last: noReg, entry: noReg, home: noReg,
	}
	for v, info := range f.VRegs {
		if int(info.Class) >= len(a.classes) || info.Words > 2 || info.Words == 0 && !info.Constant {
			a.failf("v%d has an unknown class, or a size other than 1 or 2 words", v)
			return
		}
		val := &a.values[v]
		*val = blank
		val.class, val.constant = info.Class, info.Constant
		a.hasRefs = a.hasRefs || info.Ref
	}
	for b := range f.Blocks {
		block := &f.Blocks[b]
		for k, p := range block.Params {
			if a.known(p) {
				a.define(p, int32(b), int32(k))
				a.values[p].param = true
			}
		}
		for i := block.First; i < block.End && a.err == nil; i++ {
			a.defineResults(int32(b), i)
		}
	}
}

func (a *allocator) defineResults(b, i int32) {
	in := a.f.Instrs[i]
	ops := a.f.Operands[in.First:in.End]
	for _, o := range ops {
		if !a.known(o.VReg) {
			return
		}
		if o.Where != InReg && o.Where != Anywhere {
			a.validateConstraint(i, o)
		}
		switch {
		case o.Role == Use:
		case o.Role == LateUse:
			if in.Call && o.Where != Anywhere {
				a.failf("v%d cannot stay in a register through the call at instruction %d", o.VReg, i)
			}
		case o.Role > EarlyDef:
			a.failf("instruction %d has an unknown role for v%d", i, o.VReg)
		case i == a.f.Blocks[b].End-1:
			a.failf("the terminator of block %d defines v%d", b, o.VReg)
		default:
			a.define(o.VReg, b, i)
		}
	}
	if in.Copy && (len(ops) < 2 || ops[0].Role < Def || ops[1].Role >= Def) {
		a.failf("the copy at instruction %d needs a Def and then a Use", i)
	}
}

func (a *allocator) define(v VReg, b, def int32) {
	val := &a.values[v]
	if val.block != none || val.constant {
		a.failf("v%d is defined twice, or is a constant with a definition", v)
	}
	val.block, val.def = b, def
}

// findUses goes backwards over all uses. It notes those that reach into other blocks, passes hints from uses up
// to definitions, and sums up each loop.
func (a *allocator) findUses() {
	a.exposed, a.calls = a.exposed[:0], 0
	for rank := len(a.order) - 1; rank >= 0 && a.err == nil; rank-- {
		b := a.order[rank]
		block, info := &a.f.Blocks[b], &a.blocks[b]
		a.noteArgs(b)
		l := &a.loops[info.loop]
		info.firstCall = block.End
		for i := block.End - 1; i >= block.First; i-- {
			if a.f.Instrs[i].Call {
				info.firstCall = i
				a.calls++
			}
			a.noteOperands(b, i)
		}
		l.instrs += block.End - block.First
		if info.firstCall < block.End {
			l.callFreq += info.freq
		}
		if l.header == b {
			outer := &a.loops[l.parent]
			outer.instrs += l.instrs
			outer.callFreq += l.callFreq
			outer.fixed.addAll(&l.fixed)
		}
	}
}

func (a *allocator) noteArgs(b int32) {
	block, weight := &a.f.Blocks[b], a.blocks[b].freq
	if len(block.Args) > 0 && !a.precedes(b, block.Succs[0]) {
		weight *= 4 // a header has chosen its registers, while a later merge can still adapt
	}
	for k, arg := range block.Args {
		if !a.known(arg) {
			return
		}
		param := a.f.Blocks[block.Succs[0]].Params[k]
		from, to := a.f.VRegs[arg], a.f.VRegs[param]
		if from.Class != to.Class || from.Words != to.Words && !from.Constant || a.classes[to.Class].size == 0 {
			a.failf("block %d passes v%d to v%d, which differs in class or size or has no registers", b, arg, param)
		}
		a.noteUse(arg, b, block.End)
		a.values[arg].suggest(noReg, param, weight)
		if !from.Constant {
			a.values[arg].global = max(a.values[arg].global, a.blocks[b].rank)
		}
	}
}

// coldRatio is how much rarer than another a block must be, for its needs to be ignored.
const coldRatio = 8

func (a *allocator) noteOperands(b, i int32) {
	in, info := a.f.Instrs[i], &a.blocks[b]
	ops := a.f.Operands[in.First:in.End]
	if in.Copy {
		a.inheritHint(ops[1].VReg, ops[0].VReg, info.freq)
	}
	for _, o := range ops {
		if o.Role < Def {
			a.noteUse(o.VReg, b, i)
		}
		switch o.Where {
		case Reuse:
			a.inheritHint(ops[o.Reg].VReg, o.VReg, info.freq)
		case Fixed:
			if o.Role < Def {
				a.values[o.VReg].suggest(a.numbers[o.Reg], noValue, info.freq)
			}
			if l := &a.loops[info.loop]; !in.Call && info.loop != 0 && info.freq*coldRatio > a.blocks[l.header].freq {
				l.fixed.add(a.numbers[o.Reg])
			}
		}
	}
}

// noteUse records that instruction i of block b reads v.
func (a *allocator) noteUse(v VReg, b, i int32) {
	switch val := &a.values[v]; {
	case val.constant:
	case val.block == none || val.block == b && !val.param && val.def >= i:
		a.failf("v%d is used in block %d before it is defined", v, b)
	case val.block != b && val.index != b+1:
		val.index, val.global = b+1, max(val.global, a.blocks[b].rank)
		a.exposed = append(a.exposed, exposure{v, b})
	}
}

// suggest gives the value a hint, unless it has one that matters more. Of equals, the earliest use wins.
func (v *value) suggest(r reg, becomes VReg, freq float32) {
	if freq >= v.hintFreq {
		v.hint, v.becomes, v.hintFreq = r, becomes, freq
	}
}

// inheritHint makes from want the register that to wants. A hint from a later use stands, since the two
// cannot share a register if from lives on.
func (a *allocator) inheritHint(from, to VReg, freq float32) {
	source, result := &a.values[from], &a.values[to]
	if freq > source.hintFreq && result.hintFreq > 0 && source.class == result.class {
		source.suggest(result.hint, result.becomes, min(freq, result.hintFreq))
	}
}
