package sim

import "github.com/rawvm/rawvm/target/mesh"

// Counters are what the machine has done so far.
type Counters struct {
	Tiles []TileCounters `json:"tiles"`
	Links []LinkCounters `json:"links"`
	Ports []PortCounters `json:"dram_ports"`
	// DMABytesRead and DMABytesWritten count the bytes of gets and of puts, masked off or not.
	DMABytesRead    uint64 `json:"dma_bytes_read"`
	DMABytesWritten uint64 `json:"dma_bytes_written"`
}

// TileCounters say how a tile spent its cycles. Its instructions and stalls add up to the machine's cycles.
type TileCounters struct {
	X            int    `json:"x"`
	Y            int    `json:"y"`
	Instructions uint64 `json:"instructions"`
	Stalls       Stalls `json:"stalls"`
}

// Stalls are the cycles in which a tile issued nothing, by cause.
type Stalls struct {
	Operand uint64 `json:"operand"` // a register or a divider was busy, or a vector instruction held the tile
	Branch  uint64 `json:"branch"`
	Network uint64 `json:"network"`
	Memory  uint64 `json:"memory"` // a transfer had not ended
	Code    uint64 `json:"code"`   // an instruction was being fetched
	Idle    uint64 `json:"idle"`   // the tile was off or asleep
}

// Total is the number of stalls of all causes.
func (s Stalls) Total() uint64 { return s.Operand + s.Branch + s.Network + s.Memory + s.Code + s.Idle }

// LinkCounters count the words that the switch at X, Y has put on one of its links.
type LinkCounters struct {
	X     int    `json:"x"`
	Y     int    `json:"y"`
	To    string `json:"to"`
	Words uint64 `json:"words"`
}

// PortCounters count what the DRAM port at one end of row Y has served, instruction fetches included.
type PortCounters struct {
	Y        int    `json:"y"`
	Side     string `json:"side"`
	Requests uint64 `json:"requests"`
	Words    uint64 `json:"words"`
}

// Counters reads the counters.
func (s *Sim) Counters() Counters {
	s.show()
	c := Counters{DMABytesRead: s.dram.bytesRead, DMABytesWritten: s.dram.bytesWritten}
	for i := range s.tiles {
		t := &s.tiles[i]
		stalls := t.stalls
		stalls[t.waiting] += s.now - t.clock
		of := func(why cause) uint64 { return uint64(stalls[why]) }
		c.Tiles = append(c.Tiles, TileCounters{t.x, t.y, uint64(t.instructions), Stalls{
			of(operandStall), of(branchStall), of(networkStall), of(memoryStall), of(codeStall), of(idleStall),
		}})
		for l, f := range s.switches[i].out {
			if f != nil {
				c.Links = append(c.Links, LinkCounters{t.x, t.y, mesh.Link(l).String(), f.words})
			}
		}
	}
	for i, p := range s.dram.ports {
		fetches := uint64(s.tiles[0].fetches[i])
		p.requests += fetches
		p.words += fetches * uint64(s.machine.CodeBlock)
		c.Ports = append(c.Ports, PortCounters{p.y, [2]mesh.Link{mesh.West, mesh.East}[i%2].String(), p.requests, p.words})
	}
	return c
}
