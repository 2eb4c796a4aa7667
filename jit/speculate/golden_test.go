package speculate

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/irtest"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
)

func onMesh(run func(*pass.Context, *ir.Func)) func(*ir.Func) {
	return func(f *ir.Func) {
		run(&pass.Context{Machine: new(mesh.DefaultMachine()), GuessAliases: true}, f)
		opt.RemoveTrivialPhis(f)
		opt.Fold(f)
		opt.RemoveDeadCode(f)
	}
}

func TestGolden(t *testing.T) {
	irtest.Golden(t, map[string]func(*ir.Func){
		"forward": onMesh(Forward), "sink": onMesh(Sink), "dead-stores": onMesh(RemoveDeadStores), "advance": onMesh(Advance),
		"guards": onMesh(HoistGuards),
	})
}
