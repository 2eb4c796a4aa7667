package hyper

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// A chain is two branches in a row with a common target, as && and || leave them.
type chain struct {
	first, second, common *ir.Block
	// toCommon is the side of each that goes there.
	toCommon [2]int
}

func (ch *chain) ways() [2]int {
	return [2]int{ch.common.PredIndex(ch.first), ch.common.PredIndex(ch.second)}
}

// odds is the chance of ending up at the common target.
func (ch *chain) odds() float32 {
	return 1 - float32(ch.first.Odds[1-ch.toCommon[0]]*ch.second.Odds[1-ch.toCommon[1]])
}

func (c *converter) chainAt(head *ir.Block) (chain, bool) {
	for i, common := range head.Succs {
		second := head.Succs[1-i]
		if len(second.Preds) > 1 || second.Terminator().Kind != ir.Branch || len(second.Values) > maxSide {
			continue
		}
		if j := second.SuccIndex(common); j >= 0 && c.canMove(second) && c.staysInLoop(head, common, second.Succs[1-j]) {
			return chain{head, second, common, [2]int{i, j}}, true
		}
	}
	return chain{}, false
}

// staysInLoop reports whether some blocks are in the loop of head. The tests that end a loop stay apart, so that
// its trips can be counted.
func (c *converter) staysInLoop(head, a, b *ir.Block) bool {
	l := c.forest.Of(head)
	return l == nil || c.forest.Contains(l, a) && c.forest.Contains(l, b)
}

// joinConditions makes one branch of a chain that starts at head.
func (c *converter) joinConditions(head *ir.Block) bool {
	ch, ok := c.chainAt(head)
	if !ok || !c.decide(head, c.weighChain(&ch), "one test with the next") {
		return false
	}
	end, second, odds := head.Terminator(), ch.second, ch.odds()
	at := ir.Before(end)
	head.InsertBeforeEnd(body(second)...)
	early := truth(at, end.Args[0], ch.toCommon[0] == 0)
	end.Args[0] = at.Op(op.I32Or, early, truth(at, second.Terminator().Args[0], ch.toCommon[1] == 0))
	end.Imm = chainFlips(&ch)
	uniteWays(head, ch.common, ch.ways(), early)
	other := second.Succs[1-ch.toCommon[1]]
	other.Preds[other.PredIndex(second)] = head
	head.Succs[0], head.Succs[1], head.Odds[0], head.Odds[1] = ch.common, other, odds, 1-odds
	return true
}

// chainFlips estimates how often a chain's outcome changes: no more than its branches' together, nor than chance.
func chainFlips(ch *chain) uint64 {
	reached, odds := ch.first.Odds[1-ch.toCommon[0]], ch.odds()
	together := ch.first.Terminator().Imm + uint64(reached*float32(ch.second.Terminator().Imm))
	return min(together, uint64(2*ir.AlwaysFlips*odds*(1-odds)))
}
