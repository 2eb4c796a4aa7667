package speculate

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/alias"
	"github.com/rawvm/rawvm/jit/pass"
)

const (
	// maxAdvance bounds the values that a load moves past, and so the registers that are tied up.
	maxAdvance = 32
	// hiddenLatency is about how many cycles it saves when a load need not wait for a store.
	hiddenLatency = 2
)

// Advance moves the loads of innermost loops above the stores before them. A tile issues its accesses in order, so
// otherwise each load waits for whatever the store before it is waiting for. The host does this for itself.
func Advance(c *pass.Context, f *ir.Func) {
	if c.Machine == nil {
		return
	}
	o := newOptimizer(c, f)
	for _, l := range o.Forest.Loops {
		if !l.IsInnermost() {
			continue
		}
		moved := 0
		for _, b := range l.Blocks {
			for i := slices.IndexFunc(b.Values, isWrite); i >= 0 && i < len(b.Values); i++ {
				if v := b.Values[i]; v.Kind == ir.Load && o.advance(l, b.Values[max(i-maxAdvance, 0):i+1]) {
					moved++
				}
			}
		}
		if moved > 0 {
			c.Logf("%v has %d loads moved above stores", c.Name(l), moved)
		}
	}
	c.Untidy = c.Untidy || len(o.agreed) > 0
	o.guardAgreed()
}

// advance moves the load that ends a run of values, with the computation of its address, above the stores of the
// run that it may pass.
func (o *optimizer) advance(l *ir.Loop, run []*ir.Value) bool {
	load := run[len(run)-1]
	trial := o.newBargain()
	if !alias.IsAccess(load) || !o.claimInBounds(&trial, l, load) {
		return false
	}
	moving, top := []*ir.Value{load}, -1
	for i, v := range slices.Backward(run[:len(run)-1]) {
		needed := slices.ContainsFunc(moving, func(user *ir.Value) bool { return slices.Contains(user.Args, v) })
		if needed && !v.IsPure() || v.Kind.IsCall() || v.Kind == ir.Result || o.Clobbers(v, load) && !o.claimApart(&trial, load, v) {
			break
		}
		if needed {
			moving = append(moving, v)
		}
		if v.Kind == ir.Store && trial.cost < hiddenLatency*load.Block.Freq {
			o.agreed, top = trial.claims, i
		}
	}
	if top < 0 {
		return false
	}
	rank := func(v *ir.Value) int {
		if slices.Contains(moving, v) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(run[top:], func(x, y *ir.Value) int { return rank(x) - rank(y) })
	return true
}
