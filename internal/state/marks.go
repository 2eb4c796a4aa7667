package state

// Addresses are marked by blocks, hashed into a table small enough to scan at every crossing.
const (
	MarkShift = 8
	MarkCount = 256
)

// Marks records where Go code wrote, so that the mesh can drop those lines from its cache. A mark may stand
// for other blocks than the one written; a write is never left unmarked.
type Marks [MarkCount]byte

// Store marks a store of at most 16 bytes. It may reach into the next block, which readers allow for.
func (m *Marks) Store(addr uint64) { m[addr>>MarkShift%MarkCount] = 1 }

// Range marks n bytes from addr.
func (m *Marks) Range(addr, n uint64) {
	if n >= MarkCount<<MarkShift {
		m.All()
		return
	}
	for end := addr + n; addr < end; addr = (addr>>MarkShift + 1) << MarkShift {
		m.Store(addr)
	}
}

// All marks everything, after code that does not say what it wrote.
func (m *Marks) All() { copy(m[:], allMarks) }

// allMarks is a constant, so that it costs nothing at start-up.
const (
	marks8   = "\x01\x01\x01\x01\x01\x01\x01\x01"
	marks64  = marks8 + marks8 + marks8 + marks8 + marks8 + marks8 + marks8 + marks8
	allMarks = marks64 + marks64 + marks64 + marks64 + marks64 + marks64 + marks64 + marks64
)
