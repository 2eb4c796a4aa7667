package sim

import (
	"math"

	"github.com/rawvm/rawvm/internal/ir"
)

// region is host code for one tile by itself. region.go plans it, and translate.go emits it.
type region struct {
	translation
	start int32
	mode  *mode
}

// regionOrder is what emitting a region takes and gives.
type regionOrder struct {
	region   *region
	root     *node
	runner   *tile // any that can run it
	tallied  *uint64
	patience int32

	firstExit int
	exits     []regionExit
}

// maxRetries bounds how often one address is translated, but for patches.
const maxRetries = 4

// orderRegion plans a region from a tile's pc, and has it translated.
func (e *fastEngine) orderRegion(t *tile, m *mode) {
	if !m.canTranslate(&e.code[t.pc]) || !e.openHost() {
		return
	}
	p, root := e.planRegion(t, m)
	if e.tallied == nil {
		e.tallied = e.probes.commonest()
	}
	r := &region{start: t.pc, mode: m}
	o := &regionOrder{region: r, root: root, runner: t, tallied: e.tallied}
	if retries := m.starts[r.start].retries; retries < maxRetries {
		o.patience = max(1, e.tuning.patience*int32(len(p.nodes))) << retries
	}
	covered, awaiting := m.claim(p)
	e.register(&r.translation, p.read)
	r.drop = func() {
		at := &m.starts[r.start]
		if at.hasRegion {
			m.entries[r.start] = e.host.standIn
		}
		at.hasRegion, at.isOrdered, at.heat = false, false, e.tuning.region/2
		for _, pc := range covered {
			m.starts[pc].isTranslated = false
		}
	}
	e.order(&job{
		emit: func() *ir.Func {
			o.firstExit = e.host.exits
			f := o.emit()
			e.host.exits += len(o.exits)
			return f
		},
		install: func(address uint64) {
			e.exits = append(e.exits, o.exits...)
			for _, pc := range awaiting {
				m.starts[pc].isAwaited = false
			}
			if address != 0 && r.read != nil {
				m.entries = extended(m.entries, len(m.starts), e.host.standIn)
				m.entries[r.start], m.starts[r.start].hasRegion = address, true
			}
		},
	})
}

// claim marks the code of a planned region. It gives the addresses that no other holds, and those that it stops from
// heating until the region is there.
func (m *mode) claim(p *regionPlan) (covered, awaiting []int32) {
	m.starts[p.entry].isOrdered = true
	for _, s := range p.nodes {
		at := &m.starts[s.pc]
		if !at.isTranslated {
			at.isTranslated, covered = true, append(covered, s.pc)
		}
		if !at.isAwaited && !at.isOrdered {
			at.isAwaited, at.heat, awaiting = true, 0, append(awaiting, s.pc)
		}
	}
	for head, end := range p.loopEnds {
		m.starts[head].loopLength = max(m.starts[head].loopLength, uint16(min(end-head+1, math.MaxUint16)))
	}
	return covered, awaiting
}

// commonest is the number of the probe set with the most addresses, or nil.
func (p *probes) commonest() (issues *uint64) {
	most := 0
	for _, set := range p.sets {
		if set.addresses > most {
			issues, most = set.issues, set.addresses
		}
	}
	return issues
}
