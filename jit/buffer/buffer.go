// Package buffer takes loops off the software cache on the mesh.
//
// A regular nest gets direct buffers. Its footprint says which bytes each trip of one of its loops touches. A
// guard before the loop shows that they are in bounds, and that what one array writes no other touches. The loop
// then runs in steps of some trips, on buffers in tile memory and without any check, while DMA brings in the next
// step's bytes and takes out the last step's. The buffers borrow the cache's memory, which keeps the two coherent.
//
// Other loops may still have most of their accesses in one small range, such as a table or the top of the shadow
// stack. That range is pinned (pin.go).
package buffer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// Stream gives direct buffers to the outermost loop of each nest that can have them and gains by it.
func Stream(c *pass.Context, f *ir.Func) {
	if c.Machine != nil && !slices.Contains(c.Kernels, f) {
		streamAll(c, f, func(p *plan) error {
			if p.cycles >= p.cached {
				return fmt.Errorf("%d trips would take about %d cycles, against %d", p.Trips, p.cycles, p.cached)
			}
			return p.Guard(c)
		}, nil)
	}
}

// streamAll streams each outermost loop for which there is a plan that accept agrees to.
func streamAll(c *pass.Context, f *ir.Func, accept func(*plan) error, share *Share) {
	layout := tilert.NewLayout(c.Machine)
	// Rewriting a loop changes the graph around it, so the others are then looked at afresh.
	seen := map[*ir.Block]bool{}
	for changed := true; changed; {
		changed = false
		a := loop.Analyze(f)
		for _, l := range a.Forest.Loops {
			if seen[l.Header] {
				continue
			}
			seen[l.Header] = true
			p, err := newPlan(c.Machine, &layout, a, l, share)
			if err == nil {
				err = accept(p)
			}
			if err != nil {
				if !errors.Is(err, errNoAccess) {
					c.Logf("%v has no direct buffers: %v", c.Name(l), err)
				}
				continue
			}
			c.Logf("%v has %d direct buffers, moved every %d trips: about %d cycles instead of %d",
				c.Name(l), len(p.arrays), p.step, p.cycles, p.cached)
			for _, b := range p.Shape.Blocks {
				seen[b] = true
			}
			for _, header := range p.rewrite() {
				seen[header] = true
			}
			changed, c.Untidy = true, true
			break
		}
	}
}
