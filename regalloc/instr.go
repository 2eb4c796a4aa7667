package regalloc

// An instruction has two halves: it reads, and then it writes. A Use takes a register for the first half and a Def
// for the second, while a LateUse, an EarlyDef and a Def with the Use that it reuses take both. Fixed operands go
// first, then those that take both halves; after that the two halves no longer compete, so no choice has to be
// undone.
//
// While operands are placed, held is what the instruction will find, but each value's reg stays where it was before.
// The moves between the two are simultaneous, so a value can be pushed out of its register, or displaced, without
// deciding yet where it goes.

// step is the turn at which an operand is placed. A step is one bit, so that an instruction can skip the others.
type step uint16

const (
	fixedOperand step = 1 << iota
	lateUse
	reusingDef
	reusedUse
	earlyDef
	plainUse
	optionalLoad
	plainDef
	anywhereDef
	anywhereUse
	// unusual is not a step, but marks the shape of an instruction that scanSimple must leave alone.
	unusual
)

var stepFor = [8][4]step{
	InReg:     {Use: plainUse, LateUse: lateUse, Def: plainDef, EarlyDef: earlyDef},
	Fixed:     {fixedOperand, fixedOperand, fixedOperand, fixedOperand},
	Anywhere:  {Use: anywhereUse, LateUse: anywhereUse | unusual, Def: anywhereDef, EarlyDef: anywhereDef},
	Reuse:     {Def: reusingDef},
	RegOrSlot: {Use: optionalLoad | anywhereUse},
}

// halves is the part of an instruction for which a register is needed.
type halves uint8

const (
	reading halves = 1 << iota
	writing
	throughout = reading | writing
)

var halvesFor = [4]halves{Use: reading, LateUse: throughout, Def: writing, EarlyDef: throughout}

// claims is how the current instruction has used the registers so far.
type claims struct {
	early, late regSet // taken for the first half, and for the second
	written     regSet
	leaving     regSet // holding a value that is dead once read
}

// load is a value to be brought to a register before the current instruction.
type load struct {
	value VReg
	to    reg
}

type instrState struct {
	at    int32
	ops   []Operand
	locs  []Loc
	after []int32 // the next uses of ops
	claims
	pendingLoads []load
	displaced    []VReg
	reloaded     [reloadLead]reg // by the latest reloads
}

func (a *allocator) scanInstr(i int32, shape step) {
	in := a.f.Instrs[i]
	a.at, a.claims = i, claims{}
	a.ops, a.locs, a.after = a.f.Operands[in.First:in.End], a.result.Locs[in.First:in.End], a.nextUses[in.First:in.End]
	steps := a.steps[in.First:in.End]
	each := func(s step, place func(k int)) {
		if shape&s != 0 {
			for k := range steps {
				if steps[k]&s != 0 {
					place(k)
				}
			}
		}
	}
	each(fixedOperand, func(k int) { a.placeFixed(k) })
	each(lateUse, func(k int) { a.placeUse(k, throughout) })
	each(reusingDef, func(k int) { a.placeReuse(k) })
	each(earlyDef, func(k int) { a.placeDef(k, a.take(a.ops[k].VReg, throughout)) })
	each(plainUse, func(k int) { a.placeUse(k, reading) })
	a.passUses()
	each(optionalLoad, func(k int) { a.loadIfFree(k) })
	each(plainDef, func(k int) { a.placeDef(k, a.chooseForDef(k, in)) })
	if a.err != nil {
		return
	}
	if in.Call {
		a.displaceAll()
	}
	for n := 0; n < len(a.displaced); n++ {
		a.rescue(a.displaced[n], in.Call)
	}
	each(anywhereDef, func(k int) { a.placeAnywhereDef(k) })
	each(anywhereUse, func(k int) { a.placeAnywhereUse(k, in.Call) })
	a.commit(in.Call)
}

func (a *allocator) claim(r reg, h halves) {
	if h&reading != 0 {
		a.early.add(r)
	}
	if h&writing != 0 {
		a.late.add(r)
	}
}

// vacate empties r before the instruction. No operand has claimed its first half.
func (a *allocator) vacate(r reg) {
	if v := a.held[r]; v != noValue {
		a.displaced = append(a.displaced, v)
		a.release(r)
	}
}

// bring has v in r by the time that the instruction reads.
func (a *allocator) bring(v VReg, r reg) {
	if a.held[r] != v {
		a.vacate(r)
		a.hold(r, v)
		a.pendingLoads = append(a.pendingLoads, load{v, r})
	}
	a.early.add(r)
}

// find is a register outside avoid in which the instruction will find v, or noReg.
func (a *allocator) find(v VReg, avoid *regSet) reg {
	for _, l := range a.pendingLoads {
		if l.value == v && !avoid.has(l.to) {
			return l.to
		}
	}
	if r := a.values[v].reg; r != noReg && a.held[r] == v && !avoid.has(r) {
		return r
	}
	return noReg
}

var noRegs regSet

func (a *allocator) placeFixed(k int) {
	o := a.ops[k]
	if o.Where == Reuse {
		o.Reg = a.ops[o.Reg].Reg
	}
	r, h := a.numbers[o.Reg], halvesFor[o.Role]
	var taken bool
	if o.Role < Def {
		taken = a.early.has(r) && a.held[r] != o.VReg || h == throughout && a.written.has(r)
	} else {
		taken = a.late.has(r) || h == throughout && a.early.has(r)
	}
	switch {
	case taken:
		a.failf("instruction %d needs register %d for two values at once", a.at, o.Reg)
	case o.Role < Def:
		a.readFrom(k, r, h)
	default:
		a.placeDef(k, r)
	}
}

func (a *allocator) placeUse(k int, h halves) {
	v, avoid := a.ops[k].VReg, &noRegs
	if h == throughout {
		avoid = &a.written
	}
	r := a.find(v, avoid)
	switch {
	case r != noReg:
	case a.locate(v).Kind == InSlot:
		r = a.chooseForReload(v, h)
	default:
		r = a.take(v, h)
	}
	a.readFrom(k, r, h)
}

// loadIfFree brings a RegOrSlot operand to a register if one is idle, and the value will be wanted again.
func (a *allocator) loadIfFree(k int) {
	v := a.ops[k].VReg
	val := &a.values[v]
	val.lastRead = a.stamp
	if val.reg != noReg || val.constant || val.next >= beyond && !a.isAtHome(v) || val.next == dead {
		return
	}
	if a.isWanted(v) && a.find(v, &noRegs) == noReg {
		if r := a.idle(v, throughout, false); r != noReg {
			a.bring(v, r)
		}
	}
}

// readFrom gives the register r to a use. Like placeDef, it is passed noReg after a failure.
func (a *allocator) readFrom(k int, r reg, h halves) {
	if r == noReg {
		return
	}
	v := a.ops[k].VReg
	a.bring(v, r)
	a.claim(r, h)
	a.locs[k] = a.inRegister(r)
	a.values[v].lastRead = a.stamp
}

func (a *allocator) placeDef(k int, r reg) {
	if r == noReg {
		return
	}
	if a.ops[k].Role == EarlyDef {
		a.vacate(r)
		a.early.add(r)
	} else if v := a.held[r]; v != noValue && a.values[v].reg == r && a.values[v].next != dead {
		a.displaced = append(a.displaced, v)
	}
	a.late.add(r)
	a.written.add(r)
	a.locs[k] = a.inRegister(r)
}

// placeReuse finds one register for the Def k and the Use that it overwrites.
func (a *allocator) placeReuse(k int) {
	u := int(a.ops[k].Reg)
	for _, o := range a.ops[:k] {
		if o.Where == Reuse && int(o.Reg) == u {
			a.failf("instruction %d reuses operand %d twice", a.at, u)
		}
	}
	source, result := a.ops[u].VReg, a.ops[k].VReg
	r := a.find(source, &a.late)
	switch {
	case r == noReg:
		r = a.take(result, throughout)
	case a.after[u] == dead:
		a.values[source].next = dead
	case a.early.has(r) || a.preferred(result) == r:
		// Either r is a Fixed operand's anyway, or it is the source that had better move.
	default:
		if spare := a.spare(result, a.remoteness(source, a.after[u])); spare != noReg {
			r = spare
		}
	}
	a.readFrom(u, r, throughout)
	a.placeDef(k, r)
}

// passUses moves each value that is read on to its next use, and notes the registers that this sets free.
func (a *allocator) passUses() {
	for k, o := range a.ops {
		val := &a.values[o.VReg]
		val.next = a.after[k]
		if o.Role == Use && val.next == dead && val.reg != noReg && a.held[val.reg] == o.VReg {
			a.leaving.add(val.reg)
		}
	}
	for _, l := range a.pendingLoads {
		if a.values[l.value].next == dead {
			a.leaving.add(l.to)
		}
	}
}

func (a *allocator) displaceAll() {
	for w, all := range &a.all {
		for r := range ones(int32(w), all&^a.free[w]) {
			a.displaced = append(a.displaced, a.held[reg(r)])
		}
	}
}

// rescue sees that a displaced value outlives the instruction: in another register if that is worth a move, or
// else in its slot.
func (a *allocator) rescue(v VReg, call bool) {
	val := &a.values[v]
	if val.next == dead {
		return
	}
	if !call {
		if a.find(v, &a.written) != noReg {
			return
		}
		if !val.constant && a.isWanted(v) {
			if r := a.spare(v, a.remoteness(v, val.next)); r != noReg {
				a.bring(v, r)
				a.late.add(r)
				return
			}
		}
		a.noteEviction(v, a.blocks[a.block].freq)
	}
	a.save(v)
}

// save sees that v's slot holds it.
func (a *allocator) save(v VReg) {
	if val := &a.values[v]; val.reg != noReg && !val.saved && !val.constant {
		val.saved = true
		a.moves = append(a.moves, Move{a.at, v, a.inRegister(val.reg), slotOf(v)})
	}
}

func (a *allocator) placeAnywhereDef(k int) {
	o := a.ops[k]
	if r := a.idle(o.VReg, halvesFor[o.Role], false); r != noReg {
		a.placeDef(k, r)
		return
	}
	a.needSlot(o.VReg)
	a.locs[k] = slotOf(o.VReg)
}

func (a *allocator) placeAnywhereUse(k int, call bool) {
	v, avoid := a.ops[k].VReg, &noRegs
	if a.values[v].constant {
		a.locs[k] = Loc{IsConstant, int32(v)}
		return
	}
	if a.ops[k].Role == LateUse {
		if avoid = &a.written; call {
			avoid = &a.all
		}
	}
	if r := a.find(v, avoid); r != noReg {
		a.locs[k] = a.inRegister(r)
		return
	}
	a.save(v)
	a.locs[k] = slotOf(v)
}

// commit emits the instruction's loads, and steps over it.
func (a *allocator) commit(call bool) {
	for _, l := range a.pendingLoads {
		a.moves = append(a.moves, Move{a.at, l.value, a.locate(l.value), a.inRegister(l.to)})
		if val := &a.values[l.value]; val.reg == noReg {
			val.saved = true
		}
	}
	for _, v := range a.displaced {
		a.unseat(v)
	}
	for k, o := range a.ops {
		if o.Role < Def && a.after[k] == dead {
			a.unseat(o.VReg)
		}
	}
	for _, l := range a.pendingLoads {
		if val := &a.values[l.value]; val.reg == noReg && val.next != dead && !call && !a.written.has(l.to) {
			a.settle(l.value, l.to)
		} else {
			a.release(l.to)
		}
	}
	a.pendingLoads, a.displaced = a.pendingLoads[:0], a.displaced[:0]
	for k, o := range a.ops {
		if o.Role >= Def && a.after[k] != dead && a.locs[k].Kind == InRegister {
			a.settle(o.VReg, a.numbers[a.locs[k].Reg()])
			a.values[o.VReg].saved = false
		}
	}
}

// unseat takes v out of the register that it had before the instruction.
func (a *allocator) unseat(v VReg) {
	val := &a.values[v]
	if val.reg != noReg && a.held[val.reg] == v {
		a.release(val.reg)
	}
	val.reg = noReg
}
