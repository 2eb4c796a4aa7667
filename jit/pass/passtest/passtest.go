// Package passtest adapts passes to the golden tests of package irtest.
package passtest

import (
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/opt"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh"
)

// OnTile runs a pass for a mesh of one tile, and tidies up after it.
func OnTile(run func(*pass.Context, *ir.Func)) func(*ir.Func) {
	machine := mesh.DefaultMachine()
	machine.Width, machine.Height = 1, 1
	return on(&machine, run)
}

// OnHost runs a pass for the host, and tidies up after it.
func OnHost(run func(*pass.Context, *ir.Func)) func(*ir.Func) { return on(nil, run) }

func on(machine *mesh.Machine, run func(*pass.Context, *ir.Func)) func(*ir.Func) {
	return func(f *ir.Func) {
		run(&pass.Context{Machine: machine, Unrolled: true}, f)
		for range 2 {
			for _, tidy := range []func(*ir.Func){opt.RemoveTrivialPhis, opt.Fold, opt.Simplify, opt.HoistInvariants, opt.NumberValues, opt.RemoveDeadCode} {
				tidy(f)
			}
		}
		f.Renumber()
	}
}
