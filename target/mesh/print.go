package mesh

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func (r Reg) String() string {
	switch r.File() {
	case IntFile:
		return "r" + strconv.Itoa(int(r-R0))
	case VectorFile:
		return "v" + strconv.Itoa(int(r-V0))
	case PredicateFile:
		return "p" + strconv.Itoa(int(r-P0))
	case PortFile:
		return "net"
	}
	return "none"
}

var linkNames = [NumLinks]string{NoLink: "none", North: "north", East: "east", South: "south", West: "west", Tile: "tile"}

func (l Link) String() string { return linkNames[l] }

// Opposite is the link by which a neighbour knows this one.
func (l Link) Opposite() Link {
	return [NumLinks]Link{North: South, East: West, South: North, West: East, Tile: Tile}[l]
}

// Step is the offset in columns and rows of the switch at the other end of the link.
func (l Link) Step() (dx, dy int) {
	return [NumLinks]int{East: 1, West: -1}[l], [NumLinks]int{South: 1, North: -1}[l]
}

var controlNames = [...]string{Goto: "goto", GotoIf: "if", GotoIfZero: "ifz", Stop: "stop"}

const (
	likelySuffix      = ".likely"
	speculativeSuffix = ".spec"
)

// labelNames gives names to some addresses of one code space.
type labelNames map[int32]string

func (l labelNames) of(address int32) string {
	if name, ok := l[address]; ok {
		return name
	}
	return strconv.Itoa(int(address))
}

func (in Instr) String() string { return in.format(nil, nil) }

func (in Instr) format(tileLabels, switchLabels labelNames) string {
	var text strings.Builder
	if in.Guard != NoReg {
		fmt.Fprintf(&text, "(%v) ", in.Guard)
	}
	if in.Kind.HasOp() {
		text.WriteString(in.Op.String())
	} else {
		text.WriteString(forms[in.Kind].name)
	}
	if in.Likely {
		text.WriteString(likelySuffix)
	}
	if in.Speculative {
		text.WriteString(speculativeSuffix)
	}
	separator := " "
	for _, o := range in.operands() {
		text.WriteString(separator + in.formatOperand(o, tileLabels, switchLabels))
		separator = ", "
	}
	return text.String()
}

func (in Instr) formatOperand(o operand, tileLabels, switchLabels labelNames) string {
	switch {
	case o.shape == shapeDstPair && in.Dst2 != NoReg:
		return fmt.Sprintf("%v:%v", in.Dst, in.Dst2)
	case o.shape == shapeSigned, o.shape == shapeBOrImm && in.UseImm:
		return strconv.Itoa(int(in.Imm))
	case o.shape == shapeUnsigned:
		return fmt.Sprintf("%#x", uint32(in.Imm))
	case o.shape == shapeBits:
		return strconv.Itoa(int(o.extract(in.Imm)))
	case o.shape == shapeTarget:
		return tileLabels.of(in.Imm)
	case o.shape == shapeRoutine:
		return switchLabels.of(in.Imm)
	case o.shape != shapeAddress:
		return in.register(o.shape).String()
	case in.A == NoReg:
		return fmt.Sprintf("[%d]", in.Imm)
	case in.Imm == 0:
		return fmt.Sprintf("[%v]", in.A)
	}
	return fmt.Sprintf("[%v%+d]", in.A, in.Imm)
}

func (s SwitchInstr) String() string { return s.format(nil) }

func (s SwitchInstr) format(labels labelNames) string {
	var parts []string
	for to, from := range s.From {
		if from != NoLink {
			parts = append(parts, fmt.Sprintf("%v->%v", from, Link(to)))
		}
	}
	control := controlNames[s.Control]
	if s.Likely {
		control += likelySuffix
	}
	switch s.Control {
	case Goto:
		parts = append(parts, control+" "+labels.of(s.Target))
	case GotoIf, GotoIfZero:
		parts = append(parts, fmt.Sprintf("%s %v %s", control, s.Cond, labels.of(s.Target)))
	case Stop:
		parts = append(parts, control)
	}
	if parts == nil {
		return forms[Nop].name
	}
	return strings.Join(parts, ", ")
}

// Disassemble lists code that starts at the given addresses, with a label on each branch target within it and each
// address in a comment. Assembling the listing at the same addresses gives the same code.
func Disassemble(tile []Instr, tileBase int32, routes []SwitchInstr, switchBase int32) string {
	tileTargets, switchTargets := map[int32]bool{}, map[int32]bool{}
	for _, in := range tile {
		for _, o := range in.operands() {
			switch o.shape {
			case shapeTarget:
				tileTargets[in.Imm] = true
			case shapeRoutine:
				switchTargets[in.Imm] = true
			}
		}
	}
	for _, s := range routes {
		if s.Control != Next && s.Control != Stop {
			switchTargets[s.Target] = true
		}
	}
	tileLabels := nameTargets("L", tileTargets, tileBase, len(tile))
	switchLabels := nameTargets("S", switchTargets, switchBase, len(routes))

	var text strings.Builder
	line := func(labels labelNames, address int32, instruction string) {
		if name, ok := labels[address]; ok {
			text.WriteString(name + ":\n")
		}
		fmt.Fprintf(&text, "\t%-40s ; %d\n", instruction, address)
	}
	for i, in := range tile {
		line(tileLabels, tileBase+int32(i), in.format(tileLabels, switchLabels))
	}
	if len(routes) > 0 {
		text.WriteString(".switch\n")
	}
	for i, s := range routes {
		line(switchLabels, switchBase+int32(i), s.format(switchLabels))
	}
	return text.String()
}

// nameTargets numbers, in address order, the targets among the length addresses from base.
func nameTargets(prefix string, targets map[int32]bool, base int32, length int) labelNames {
	names := labelNames{}
	for _, address := range slices.Sorted(maps.Keys(targets)) {
		if address >= base && int(address-base) < length {
			names[address] = prefix + strconv.Itoa(len(names))
		}
	}
	return names
}
