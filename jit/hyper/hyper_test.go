package hyper

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/irtest"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
)

func TestGolden(t *testing.T) {
	on := func(machine *mesh.Machine, run func(*pass.Context, *ir.Func)) func(*ir.Func) {
		return func(f *ir.Func) { run(&pass.Context{Machine: machine}, f) }
	}
	machine := new(mesh.DefaultMachine())
	irtest.Golden(t, map[string]func(*ir.Func){
		"host-selects": on(nil, Selects), "selects": on(machine, Selects),
		"predicate": on(machine, Predicate), "tails": on(machine, Tails), "simplify": opt.Simplify,
	})
}
