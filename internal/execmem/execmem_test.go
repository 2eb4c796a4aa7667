package execmem

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func needArena(t *testing.T) *arena {
	a, err := theArena()
	if err != nil {
		t.Skip(err)
	}
	return a
}

func TestPoolsKeepTheirCodeAndGiveItAllBack(t *testing.T) {
	a := needArena(t)
	var pools [3]Pool
	addresses := map[int]uintptr{}
	for size := 1; size < 3*chunkSize; size += size/3 + 1 {
		address, err := pools[size%3].Add(size, func(code []byte, _ uintptr) { copy(code, bytes.Repeat([]byte{byte(size)}, size)) })
		if err != nil || address%Alignment != 0 {
			t.Fatalf("%d bytes at %#x: %v", size, address, err)
		}
		addresses[size] = address
	}
	for size, address := range addresses {
		if bytes.Count(pools[size%3].Read(address, size), []byte{byte(size)}) != size {
			t.Errorf("the code of %d bytes was overwritten", size)
		}
	}
	if _, err := pools[0].Add(ArenaSize, nil); !errors.Is(err, ErrFull) {
		t.Errorf("too much code gives %v", err)
	}
	for i := range pools {
		pools[i].Close()
	}
	if _, err := pools[0].Add(1, nil); !errors.Is(err, ErrClosed) {
		t.Errorf("a closed pool gives %v", err)
	}
	if !slices.Equal(a.free, []span{{0, ArenaSize}}) {
		t.Errorf("the free spans are %v", a.free)
	}
}

func TestNoMappingIsWritableAndExecutable(t *testing.T) {
	needArena(t)
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	var modes []string
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "rawvm-code") {
			modes = append(modes, strings.Fields(line)[1])
		}
	}
	if slices.Sort(modes); !slices.Equal(modes, []string{"r-xs", "rw-s"}) {
		t.Errorf("the arena is mapped %v", modes)
	}
}
