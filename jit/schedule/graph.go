// Package schedule orders a dependence graph on one tile or on several, together with the routes between them.
//
// It is a list scheduler that plays the machine forward a cycle at a time. Each tile issues its most urgent
// ready operation, and each switch forwards whatever it can. The order in which things happened becomes the
// tiles' and switches' programs. Since that order did run to its end within the FIFOs' capacity, and every
// link has one writer and one reader, the programs cannot deadlock however the real timing differs.
package schedule

import (
	"iter"
	"math/bits"

	"github.com/rawvm/rawvm/target/mesh"
)

// MaxTiles is the most tiles that one graph can be spread over.
const MaxTiles = 64

// TileSet is a set of tiles, numbered row by row within a Shape.
type TileSet uint64

// Lead is the set of the first tile alone.
const Lead TileSet = 1

// Only is the set of one tile.
func Only(tile int) TileSet { return 1 << tile }

// Has reports whether a tile is in the set.
func (s TileSet) Has(tile int) bool { return s&Only(tile) != 0 }

// First is the lowest tile of the set.
func (s TileSet) First() int { return bits.TrailingZeros64(uint64(s)) }

// All yields the tiles in order.
func (s TileSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; s != 0 && yield(s.First()); s &= s - 1 {
		}
	}
}

// Shape is a rectangle of tiles in the corner of the mesh.
type Shape struct{ Width, Height int }

// Tiles is the number of tiles.
func (s Shape) Tiles() int { return s.Width * s.Height }

// Transit is the cycles that a word takes from one tile's ALU to another's.
func (s Shape) Transit(from, to int) int32 {
	dx, dy := from%s.Width-to%s.Width, from/s.Width-to/s.Width
	return int32(2 + max(dx, -dx) + max(dy, -dy))
}

// File is a register file whose pressure the scheduler watches.
type File uint8

// The files.
const (
	NoFile File = iota
	Words
	Vectors
	Predicates
	numFiles
)

// Node is an operation, or an input: a value that exists before the graph starts.
type Node struct {
	Input bool
	// Issue is the cycles for which it holds its tile, and Latency those from its start to its result.
	Issue, Latency int32
	// Divider is the divider that it holds until its result.
	Divider mesh.Divider
	File    File
	// ReadsPort and WritesPort say that an operand, or the result, may be the network's port.
	ReadsPort, WritesPort bool
	// Operands are the distinct nodes whose values it reads. After are nodes on its tile that must issue first.
	Operands, After []int32
	// IsExit marks a branch that may leave the graph, and Doubt is the chance, out of Certain, that one does so
	// before the node is needed.
	IsExit bool
	Doubt  int32
}

// Certain is the scale of Node.Doubt.
const Certain = 1000

// Graph is a placed dependence graph whose nodes each follow those that they depend on.
type Graph struct {
	Nodes []Node
	Shape Shape
	// Home is the tile of each operation, or the tiles that hold an input.
	Home []TileSet
	// Keep is the tiles that must have each value in a register at the end.
	Keep []TileSet
	// Registers is how many values a tile may keep alive before it starts to hold back.
	Registers [numFiles]int
	FIFODepth int
	// Daring is how much work may be expected to be in vain at each exit, for having gone ahead of surer work that
	// was ready. One instruction is Certain. Without any, doubtful work only fills stalls.
	Daring int32
	// Start is when things are ready, in a loop's later iterations. It may be nil.
	Start *Times
}

// Times says when each tile and switch is free, and when each value is everywhere that it is needed.
type Times struct{ Tiles, Switches, Values []int32 }

// StepKind is what a tile does in a step.
type StepKind uint8

// The steps.
const (
	Run     StepKind = iota // performs the operation
	Send                    // copies the value from its register to the port
	Receive                 // copies the value from the port to its register
)

// NoNode stands where there is no node.
const NoNode = -1

// Step is one instruction of a tile's program.
type Step struct {
	Kind StepKind
	Node int32
	// FromPort is the operand that a Run reads straight from the port, or NoNode.
	FromPort int32
	// ToPort says that a Run writes its result to the port instead of a register.
	ToPort bool
}

// Timetable is a program for each tile and each switch.
type Timetable struct {
	Tiles    [][]Step
	Switches [][]mesh.SwitchInstr
	End      Times
	// Cycles is when the last tile is free and the last kept value is ready.
	Cycles int32
	// Expected is Cycles times Certain, less what the exits are likely to skip.
	Expected int64
}
