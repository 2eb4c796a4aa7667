package sim

import "slices"

// translation is host code, as far as patches are concerned.
type translation struct {
	// read is the sorted addresses of the tile code that it relies on, or nil once it has been dropped.
	read []int32
	// drop makes sure that it does not run again.
	drop func()
}

// readerBits sets the size of the blocks by which translations are found from the code that they rely on.
const readerBits = 4

func (e *fastEngine) register(t *translation, read []int32) {
	slices.Sort(read)
	t.read = slices.Clone(slices.Compact(read))
	for i, pc := range t.read {
		if i == 0 || pc>>readerBits != t.read[i-1]>>readerBits {
			e.readers[pc>>readerBits] = append(e.readers[pc>>readerBits], t)
		}
	}
}

// forget drops the translations that rely on an instruction.
func (e *fastEngine) forget(pc int32) {
	if list := e.readers[pc>>readerBits]; list != nil {
		e.readers[pc>>readerBits] = slices.DeleteFunc(list, func(t *translation) bool {
			if _, relies := slices.BinarySearch(t.read, pc); relies {
				t.discard()
			}
			return t.read == nil
		})
	}
}

func (t *translation) discard() {
	t.drop()
	t.read = nil
}
