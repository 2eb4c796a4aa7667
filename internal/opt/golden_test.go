package opt

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/irtest"
)

var passes = map[string]func(*ir.Func){
	"phis": RemoveTrivialPhis, "fold": Fold, "simplify": Simplify, "gvn": NumberValues, "dce": RemoveDeadCode,
	"licm": HoistInvariants, "split": SplitCriticalEdges, "layout": Layout,
}

func TestGolden(t *testing.T) { irtest.Golden(t, passes) }
