package nest

import (
	"testing"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/irtest"
	"github.com/rawvm/rawvm/jit/pass/passtest"
)

func TestGolden(t *testing.T) {
	irtest.Golden(t, map[string]func(*ir.Func){
		"tile-nests": passtest.OnTile(Transform), "host-nests": passtest.OnHost(Transform), "vectors": passtest.OnHost(Vectorize),
	})
}
