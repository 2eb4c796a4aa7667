package induction

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/irtest"
	"github.com/rawvm/rawvm/jit/pass/passtest"
)

func TestGolden(t *testing.T) {
	irtest.Golden(t, map[string]func(*ir.Func){
		"induction": passtest.OnTile(Reduce),
	})
}
