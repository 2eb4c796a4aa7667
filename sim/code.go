package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// instr is a tile instruction, with what stepping it needs worked out once.
type instr struct {
	mesh.Instr
	latency, occupancy uint8
	// result, result2 and divider are the scoreboard slots that it makes busy, or noSlot.
	result, result2, divider slot
	// isPlain says that only the scoreboard can delay it.
	isPlain, takesWord, isVector bool
	// isPostable says that it is a transfer which a region can start; see post.go.
	isPostable bool
	// usesNetwork says that it deals with the switch or another tile.
	usesNetwork bool
	// endsBlock says that it branches or is not plain, so that translated code may start after it.
	endsBlock bool
	// narrowA and narrowB say that the operation ignores the upper half of that operand.
	narrowA, narrowB bool
	width            uint8 // of a load or store
	tag              uint8 // of a transfer or a Wait
	// A Field is A rotated left and masked.
	rotation uint8
	probe    int32 // a probe set, or 0
	mask     uint64
}

func (s *Sim) decode(in mesh.Instr) (instr, error) {
	m := &s.machine
	if err := m.ValidateInstr(in); err != nil {
		return instr{}, err
	}
	d := instr{
		Instr:     in,
		latency:   uint8(m.Latency(in)),
		occupancy: uint8(m.Occupancy(in)),
		result:    resultSlot(in.Dst),
		result2:   resultSlot(in.Dst2),
		divider:   dividerSlot(m.Divider(in)),
		takesWord: in.A == mesh.Net || in.B == mesh.Net || in.C == mesh.Net,
		isVector:  in.IsVector(),
	}
	d.usesNetwork = d.takesWord || in.Dst == mesh.Net || in.Kind.IsMessage() || in.Kind == mesh.Route
	if d.usesDMA() {
		d.tag = uint8(in.Tag())
	}
	d.isPlain = !d.usesNetwork && !d.usesDMA()
	d.isPostable = (in.Kind == mesh.Get || in.Kind == mesh.Put) && in.Guard == mesh.NoReg && !d.usesNetwork && m.DMAOutstanding < journalLength
	d.endsBlock = !d.isPlain || d.isBranch() || in.Kind == mesh.Halt
	if in.Kind == mesh.Field {
		pos, length, shift := in.FieldParts()
		d.rotation, d.mask = uint8(shift-pos)%64, math.MaxUint64>>(64-min(length, 64-pos))<<shift
	}
	if in.Kind.HasOp() {
		info := in.Op.Info()
		d.width = info.Width
		d.narrowA = in.Kind == mesh.Compute && isNarrow(info.Args[0])
		d.narrowB = len(info.Args) > 1 && isNarrow(info.Args[1])
	}
	return d, nil
}

func (in *instr) usesDMA() bool {
	return in.Kind == mesh.Get || in.Kind == mesh.Put || in.Kind == mesh.PutMasked || in.Kind == mesh.Wait
}

func (in *instr) isIndirect() bool { return in.Kind == mesh.JumpReg || in.Kind == mesh.CallReg }

func (in *instr) isBranch() bool {
	return in.Kind == mesh.Jump || in.Kind == mesh.Call || in.Kind == mesh.Check || in.isIndirect()
}

func (in *instr) isConditional() bool { return in.Guard != mesh.NoReg || in.Kind == mesh.Check }

func (in *instr) predictsTaken() bool { return in.Likely || !in.isConditional() && !in.isIndirect() }

func isNarrow(t op.Type) bool { return t == op.I32 || t == op.F32 || t == op.Ref }

// NextTileAddress is where AppendTile will put its first instruction.
func (s *Sim) NextTileAddress() int32 { return int32(len(s.code)) }

// NextSwitchAddress is where AppendSwitch will put its first instruction.
func (s *Sim) NextSwitchAddress() int32 { return int32(len(s.switchCode)) }

// maxCode keeps addresses, and sums of two, within an immediate.
const maxCode = math.MaxInt32 / 2

// AppendTile adds to the tiles' code space. If the machine cannot execute one of the instructions, it adds nothing.
func (s *Sim) AppendTile(code []mesh.Instr) (err error) {
	s.code, err = appendCode(s.code, code, "tile", s.decode)
	return err
}

// AppendSwitch adds to the switches' code space. If one of the instructions is invalid, it adds nothing.
func (s *Sim) AppendSwitch(code []mesh.SwitchInstr) (err error) {
	s.switchCode, err = appendCode(s.switchCode, code, "switch", decodeRoute)
	return err
}

func appendCode[Raw, Decoded any](space []Decoded, code []Raw, name string, decode func(Raw) (Decoded, error)) ([]Decoded, error) {
	if len(space)+len(code) > maxCode {
		return space, fmt.Errorf("the %s code space is full", name)
	}
	if len(code) > cap(space)-len(space) {
		space = slices.Grow(space, max(len(code), len(space)))
	}
	longer := space
	for _, in := range code {
		d, err := decode(in)
		if err != nil {
			return space, fmt.Errorf("%s address %d: %w", name, len(longer), err)
		}
		longer = append(longer, d)
	}
	return longer, nil
}

// Instr is the tile instruction at an address.
func (s *Sim) Instr(address int32) mesh.Instr { return s.code[address].Instr }

// Patch replaces a tile instruction, and drops its block from every tile's instruction cache. Probes stay.
func (s *Sim) Patch(address int32, in mesh.Instr) error {
	d, err := s.decode(in)
	if err != nil {
		return fmt.Errorf("tile address %d: %w", address, err)
	}
	s.show()
	d.probe = s.code[address].probe
	s.code[address] = d
	for i := range s.tiles {
		// A tile that was waiting in this block has to fetch it again, from now.
		if t := &s.tiles[i]; t.on && t.cache.holds(address) {
			t.settle()
			s.wake(&t.part)
		}
		s.tiles[i].cache.drop(address)
	}
	s.codeChanged(address)
	return nil
}

func (s *Sim) codeChanged(address int32) {
	if s.fast != nil {
		s.fast.forget(address)
	}
}

// probes counts issues. An instruction names the set of counters that it feeds, so that it only ever adds to one
// number, and all the instructions that feed the same counters add to the same one.
type probes struct {
	// sets starts with the empty set, once there are any.
	sets []probeSet
	// with finds the set that has one more counter than another.
	with map[[2]int]int32
	// feeding lists the sets that hold each counter.
	feeding map[int][]int32
}

type probeSet struct {
	counters  []int
	issues    *uint64 // apart from the set, because translated code keeps its address
	addresses int
}

// Probe makes every issue of a tile instruction, even under a false guard, add one to a counter. It costs no cycles.
// An address may feed several counters, and a counter be fed by many addresses.
func (s *Sim) Probe(address int32, counter int) {
	s.show()
	p := &s.probes
	if p.sets == nil {
		*p = probes{sets: make([]probeSet, 1), with: map[[2]int]int32{}, feeding: map[int][]int32{}}
	}
	in := &s.code[address]
	key := [2]int{int(in.probe), counter}
	set, ok := p.with[key]
	if !ok {
		set = int32(len(p.sets))
		p.with[key] = set
		p.sets = append(p.sets, probeSet{append(slices.Clip(p.sets[in.probe].counters), counter), new(uint64), 0})
		for _, c := range p.sets[set].counters {
			p.feeding[c] = append(p.feeding[c], set)
		}
	}
	in.probe = set
	p.sets[set].addresses++
	s.codeChanged(address)
}

// Probed reads a counter of Probe.
func (s *Sim) Probed(counter int) (issues uint64) {
	s.show()
	for _, set := range s.probes.feeding[counter] {
		issues += *s.probes.sets[set].issues
	}
	return issues
}
