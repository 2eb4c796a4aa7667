package codegen

// A pipelined loop runs in rounds. Round r runs stage s of trip r-s, and ends with the test of the trip whose turn it
// is. The first rounds lack the later stages and are written out as the prologue. The first complete one is the kernel.
// Each test that fails has an epilogue, which finishes the trips that have passed theirs:
//
//	prologue:  A0          test 0 → B0
//	kernel:    A1 B0       test 1 → B1, or else round again
//
// So no count of trips is needed, and a while loop is no different from a counted one.

import (
	"maps"
	"slices"
)

// pipelined is the blocks of a pipelined loop, by where they are laid out.
type pipelined struct {
	// before leads to the loop's body and after follows its latch. cold is the prologue's epilogues.
	before, after, cold []*block
}

// An instance is a value in one trip.
type instance struct {
	value vreg
	trip  int32
}

// A round names the instances that code at some point can read.
type round struct {
	*modulo
	names map[instance]vreg
	// newest is the latest trip for which each stepping parameter has been computed.
	newest map[vreg]int32
	// missing names an instance that an earlier round has computed.
	missing func(instance) vreg
}

func (r *round) fork() *round {
	return &round{r.modulo, maps.Clone(r.names), maps.Clone(r.newest), r.missing}
}

func (r *round) name(v vreg, trip int32) vreg {
	for ; trip > 0 && r.next[v] != none; trip-- {
		v = r.next[v]
	}
	if _, defined := r.definer[v]; !defined && r.next[v] == none {
		return v
	}
	if name, known := r.names[instance{v, trip}]; known {
		return name
	}
	return r.missing(instance{v, trip})
}

func (m *modulo) like(v vreg) vreg {
	name := m.regs.add(m.regs.info[v])
	if m.inverted[v] {
		m.inverted[name] = true
	}
	return name
}

// run appends a round's instructions for the trips up to last.
func (r *round) run(b *block, number, last int32) {
	for _, n := range r.Order {
		trip, in := number-r.Stage[n], r.instrs[n]
		if trip < 0 || trip > last {
			continue
		}
		original := &r.instrs[n]
		in.args = slices.Clone(in.args)
		for i, v := range in.args {
			in.args[i] = r.name(v, trip)
		}
		for i, v := range in.src {
			if i == 0 && r.floats(original) {
				in.src[0], in.Imm = r.name(v, r.newest[v]), in.Imm+(trip-r.newest[v])*r.steps[v]
			} else {
				in.src[i] = r.name(v, trip)
			}
		}
		for _, dst := range in.written() {
			if v := *dst; v != none {
				*dst = r.like(v)
				r.names[instance{v, trip}] = *dst
			}
		}
		if _, steps := r.steps[original.src[0]]; steps && r.next[original.src[0]] == original.dst {
			r.newest[original.src[0]] = trip + 1
		}
		b.instrs = append(b.instrs, in)
	}
}

// test ends a round with its branch, and gives its epilogue.
func (r *round) test(b, again *block, number int32, end instr, odds []float32, side int) *block {
	last := number - r.Stage[r.definer[end.src[0]]]
	end.src[0] = r.name(end.src[0], last)
	b.instrs = append(b.instrs, end)
	epilogue := &block{freq: b.freq * odds[1-side]}
	for i, chance := range odds {
		if i == side {
			b.link(again, chance)
		} else {
			b.link(epilogue, chance)
		}
	}
	rest := r.fork()
	for later := number + 1; later < last+r.Stages; later++ {
		rest.run(epilogue, later, last)
	}
	for _, v := range r.exit.params {
		epilogue.args = append(epilogue.args, rest.name(v, last))
	}
	epilogue.instrs = append(epilogue.instrs, instr{form: jump, origin: end.origin})
	epilogue.link(r.exit, 1)
	return epilogue
}

// leaving is the loop's values that are read after it.
func (m *modulo) leaving() (values []vreg) {
	inside := map[vreg]int32{}
	for i := range m.body.instrs {
		for v := range m.body.instrs[i].operands {
			inside[v]++
		}
	}
	for _, v := range m.latch.args {
		inside[v]++
	}
	values = slices.Clone(m.body.params)
	for i := range m.instrs {
		values = append(values, m.instrs[i].dst, m.instrs[i].complement)
	}
	return slices.DeleteFunc(values, func(v vreg) bool { return v == none || m.uses[v] == inside[v] })
}

// expand writes the prologue, the kernel and the epilogues. The loop's values keep their old names only as
// parameters of its exit.
func (m *modulo) expand() *pipelined {
	const always = 1 << 20
	body, end := m.body, *m.body.terminator()
	odds, side := body.odds, slices.Index(body.succs, m.latch)
	m.exit.params, m.exit.preds = m.leaving(), nil

	at := &block{freq: body.freq * odds[1-side]}
	out := &pipelined{before: []*block{at}}
	prologue := &round{modulo: m, names: map[instance]vreg{}, newest: map[vreg]int32{}}
	for _, param := range body.params {
		at.params = append(at.params, m.like(param))
		prologue.names[instance{param, 0}] = at.params[len(at.params)-1]
	}
	body.enterThrough(at, m.latch)
	first := m.Stages - 1
	for number := range first {
		if prologue.run(at, number, always); number >= m.Stage[m.definer[end.src[0]]] {
			again := &block{freq: at.freq * odds[side]}
			out.cold = append(out.cold, prologue.test(at, again, number, end, odds, side))
			at, out.before = again, append(out.before, again)
		}
	}

	// What the kernel reads of earlier rounds becomes a parameter, which gets the next trip's value on the way round.
	var carried []instance
	body.instrs, body.params, body.preds, body.succs, body.odds, m.latch.preds, m.latch.args = nil, nil, []*block{m.latch}, nil, nil, nil, nil
	kernel := &round{modulo: m, names: map[instance]vreg{}, newest: maps.Clone(prologue.newest)}
	kernel.missing = func(x instance) vreg {
		i := slices.Index(carried, x)
		if i < 0 {
			i, carried = len(carried), append(carried, x)
			body.params, at.args = append(body.params, m.like(x.value)), append(at.args, prologue.names[x])
		}
		return body.params[i]
	}
	kernel.run(body, first, always)
	out.after = []*block{kernel.test(body, m.latch, first, end, odds, side)}
	for i := 0; i < len(carried); i++ {
		m.latch.args = append(m.latch.args, kernel.name(carried[i].value, carried[i].trip+1))
	}
	at.instrs = append(at.instrs, instr{form: jump, origin: end.origin})
	at.link(body, 1)
	return out
}

// enterThrough makes all ways into a loop, but that from its latch, lead to another block.
func (b *block) enterThrough(preheader, latch *block) {
	for _, pred := range b.preds {
		if pred != latch {
			pred.succs[0] = preheader
			preheader.preds = append(preheader.preds, pred)
		}
	}
	b.preds = []*block{latch}
}
