package loop

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
)

// Close makes every value of the given loops, and of those inside them, pass through a phi when it leaves its
// loop. A copy of a trip can then hand its own values on by adding operands to those phis. The forms of values
// that come after the loops get weaker, so passes decide what to do before they call it.
func (a *Analysis) Close(loops []*ir.Loop) {
	c := closer{Analysis: a, wanted: make([]bool, len(a.Forest.Loops)), phis: map[valueAt]*ir.Value{}, tops: map[loopAt]*ir.Block{}}
	for _, l := range loops {
		c.wanted[l.Index] = true
	}
	for _, l := range a.Forest.Loops {
		c.wanted[l.Index] = c.wanted[l.Index] || l.Parent != nil && c.wanted[l.Parent.Index]
	}
	c.users = slices.Collect(a.Func.All)
	for i := 0; i < len(c.users); i++ {
		user := c.users[i]
		for j, v := range user.Args {
			at := user.Block
			if user.Kind == ir.Phi {
				at = at.Preds[j]
			}
			user.Args[j] = c.reach(v, at)
		}
	}
	clear(a.forms)
	clear(a.steps)
}

type (
	valueAt struct {
		*ir.Value
		at *ir.Block
	}
	loopAt struct {
		*ir.Loop
		at *ir.Block
	}
)

type closer struct {
	*Analysis
	wanted []bool
	// users grows by each new phi, whose operands are closed like any others.
	users []*ir.Value
	phis  map[valueAt]*ir.Value
	tops  map[loopAt]*ir.Block
}

// reach is what stands for v in a block.
func (c *closer) reach(v *ir.Value, at *ir.Block) *ir.Value {
	for {
		l := c.Forest.Of(v.Block)
		if l == nil || !c.wanted[l.Index] || c.Forest.Contains(l, at) {
			return v
		}
		key := valueAt{v, c.top(l, at)}
		if c.phis[key] == nil {
			c.phis[key] = key.at.AddPhi(v.Type, slices.Repeat([]*ir.Value{v}, len(key.at.Preds))...)
			c.users = append(c.users, c.phis[key])
		}
		v = c.phis[key]
	}
}

// top is the highest dominator of a block that comes after the loop.
func (c *closer) top(l *ir.Loop, at *ir.Block) *ir.Block {
	b := at
	for !c.Forest.Contains(l, c.Dom.Parent(b)) {
		if known := c.tops[loopAt{l, b}]; known != nil {
			b = known
		} else {
			b = c.Dom.Parent(b)
		}
	}
	c.tops[loopAt{l, at}] = b
	return b
}
