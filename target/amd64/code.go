package amd64

import (
	"fmt"
	"sort"

	"github.com/rawvm/rawvm/internal/execmem"
	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
	"github.com/rawvm/rawvm/internal/trap"
	"github.com/rawvm/rawvm/target/amd64/asm"
)

// Code is a compiled function. It lasts until the Core or Engine that compiled it is closed.
type Code struct {
	pool    *execmem.Pool
	address uintptr
	// textSize is that of the instructions, which jump tables and constants follow.
	textSize, size int32
	// stackWords is the room for those of its parameters, or results, that are not in registers.
	frameWords, stackWords int32
	params, results        []op.Type
	// sites is in order of address.
	sites []site
	// constants holds the values that snapshots take from no location.
	constants []uint64
	// known says that the Engine can find it by an address.
	known bool
}

// Address is where the code starts, for a tail jump.
func (c *Code) Address() uint64 { return uint64(c.address) }

// Size is the number of bytes of code and constants.
func (c *Code) Size() int { return int(c.size) }

// String is the assembly listing.
func (c *Code) String() string {
	return fmt.Sprintf("; %d bytes at %#x, with a frame of %d\n%s",
		c.size, c.address, 8*c.frameWords, asm.Disassemble(c.pool.Read(c.address, int(c.textSize))))
}

type siteKind uint8

const (
	trapSite        siteKind = iota // also an access to memory, which stops only by a fault
	entrySite                       // the poll that comes before the frame is made
	pollSite                        // any other poll
	callSite                        // stops only if the callee is not linked
	indexedCallSite                 // likewise
	requestSite
	leaveSite
)

// site is an instruction at which code can be suspended.
type site struct {
	// end is the offset of the next instruction.
	end   int32
	kind  siteKind
	trap  trap.Kind
	pos   ir.Pos
	call  *callDetail
	leave *leaveDetail
}

type callDetail struct {
	fn            uint32
	request       state.Request
	args, results []op.Type
}

type leaveDetail struct {
	snapshot *ir.Snapshot
	values   []location
}

// location is where a snapshot's value starts: a word of the record, or of Code.constants.
type location struct {
	word     int32
	typ      op.Type
	constant bool
}

// siteBefore finds the site that holds the byte before an address.
func (c *Code) siteBefore(address uintptr) *site {
	offset := int32(address - c.address)
	return &c.sites[sort.Search(len(c.sites), func(i int) bool { return c.sites[i].end >= offset })]
}

// wordsAbove is the size of the frame, if there is one yet, of code that is suspended at s.
func (c *Code) wordsAbove(s *site) int {
	if s.kind == entrySite {
		return 0
	}
	return int(c.frameWords)
}
