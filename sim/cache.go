package sim

import (
	"math/bits"

	"github.com/rawvm/rawvm/target/mesh"
)

// codeCache is the direct-mapped instruction cache of a tile or switch. Only timing depends on it, so it keeps
// tags and no code.
type codeCache struct {
	// tags holds one more than the number of the block in each line, or zero.
	tags      []int32
	blockBits uint8
	// While filling, the block last asked for is on its way. It is there from cycle filled, or never as yet.
	filling bool
	filled  int64
	line    int
}

func cacheLines(m *mesh.Machine) int { return m.CodeCache / m.CodeBlock }

func (c *codeCache) init(m *mesh.Machine, tags []int32) {
	c.tags, c.blockBits = tags, uint8(bits.TrailingZeros(uint(m.CodeBlock)))
}

// place is the line for an address, and the tag that it has while it holds the address.
func (c *codeCache) place(pc int32) (line int, tag int32) {
	block := pc >> (c.blockBits & 31)
	return int(block) & (len(c.tags) - 1), block + 1
}

func (c *codeCache) holds(pc int32) bool {
	line, tag := c.place(pc)
	return uint(line) < uint(len(c.tags)) && c.tags[line] == tag
}

func (c *codeCache) isReady(pc int32) bool { return c.holds(pc) && !c.filling }

// fill asks for the block of pc in the owner's current cycle, unless a block is on its way. It returns c.filled.
func (c *codeCache) fill(owner *part, pc int32) int64 {
	if !c.filling {
		line, tag := c.place(pc)
		c.tags[line], c.line, c.filling, c.filled = tag, line, true, never
		owner.sim.dram.fetch(owner, c, c.blockAddress(pc))
	}
	return c.filled
}

// blockAddress is the byte address from which the block of pc is fetched.
func (c *codeCache) blockAddress(pc int32) uint64 {
	return uint64(pc) >> c.blockBits << c.blockBits * mesh.WordBytes
}

func (c *codeCache) abandonFill() {
	if c.filling {
		c.tags[c.line], c.filling = 0, false
	}
}

func (c *codeCache) drop(pc int32) {
	if c.holds(pc) {
		line, _ := c.place(pc)
		c.tags[line] = 0
	}
}

func (c *codeCache) sameBlock(a, b int32) bool { return a>>c.blockBits == b>>c.blockBits }
