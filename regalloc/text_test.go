package regalloc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// listing is a function and the words in which it was written:
//
//	registers 4 2           the size of each class
//	loop(i sum) 100:        a block, its parameters and frequency
//	add =j^1 i #1           an instruction; "call" and "copy" mean something
//	jump -> loop(j sum)     a terminator, its successors and arguments
//
// An operand is x (Use), +x (LateUse), =x (Def) or !x (EarlyDef), followed by @3 (Fixed), ^1 (Reuse), ? (Anywhere)
// or ~ (RegOrSlot). Names that start with # are constants, with & references, and with % two words of class 1.
type listing struct {
	m                      *Machine
	f                      *Func
	values, blocks, instrs []string
}

var (
	operandSyntax = regexp.MustCompile(`^([+=!]?)([#&%]*\w+)([@^?~]?)(\d*)$`)
	targetSyntax  = regexp.MustCompile(`(\w+)(?:\(([^)]*)\))?`)
	rolePrefixes  = [...]string{Use: "", LateUse: "+", Def: "=", EarlyDef: "!"}
	separators    = [...]string{InReg: ":", Fixed: "@", Anywhere: "?", Reuse: "^", RegOrSlot: "~"}
	roles         = map[string]Role{"": Use, "+": LateUse, "=": Def, "!": EarlyDef}
	constraints   = map[string]Where{"": InReg, "@": Fixed, "?": Anywhere, "^": Reuse, "~": RegOrSlot}
)

func intern(names *[]string, name string) int32 {
	for k, known := range *names {
		if known == name {
			return int32(k)
		}
	}
	*names = append(*names, name)
	return int32(len(*names) - 1)
}

func (l *listing) vregs(names string) (list []VReg) {
	for name := range strings.FieldsSeq(names) {
		v := VReg(intern(&l.values, name))
		if int(v) == len(l.f.VRegs) {
			class := Class(strings.Count(name, "%"))
			l.f.NewVReg(VRegInfo{Class: class, Words: wordsOf(class), Constant: name[0] == '#', Ref: name[0] == '&'})
		}
		list = append(list, v)
	}
	return list
}

func parse(t testing.TB, text string) *listing {
	t.Helper()
	number := func(word string) float64 {
		n, err := strconv.ParseFloat("0"+word, 32)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	l := &listing{f: &Func{}}
	for line := range strings.Lines(text) {
		if strings.HasSuffix(strings.TrimSpace(line), ":") && !strings.HasPrefix(line, "//") {
			intern(&l.blocks, targetSyntax.FindStringSubmatch(line)[1])
		}
	}
	var block *Block
	for line := range strings.Lines(text) {
		line, targets, _ := strings.Cut(line, "->")
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "//":
		case words[0] == "registers":
			var sizes []int
			for _, word := range words[1:] {
				sizes = append(sizes, int(number(word)))
			}
			l.m = machineOf(sizes...)
		case strings.HasSuffix(words[len(words)-1], ":"):
			if block != nil {
				l.f.EndBlock(*block)
			}
			freq := number(strings.TrimSuffix(words[len(words)-1], ":"))
			block = &Block{Params: l.vregs(targetSyntax.FindStringSubmatch(line)[2]), Freq: float32(freq)}
		default:
			in := &l.f.Instrs[l.f.Append()]
			in.Call, in.Copy = words[0] == "call", words[0] == "copy"
			l.instrs = append(l.instrs, words[0])
			for _, word := range words[1:] {
				part := operandSyntax.FindStringSubmatch(word)
				if part == nil {
					t.Fatalf("%q is not an operand", word)
				}
				l.f.Extend(Operand{l.vregs(part[2])[0], roles[part[1]], constraints[part[3]], Reg(number(part[4]))})
			}
			for _, target := range targetSyntax.FindAllStringSubmatch(targets, -1) {
				block.Succs, block.Args = append(block.Succs, intern(&l.blocks, target[1])), l.vregs(target[2])
			}
		}
	}
	l.f.EndBlock(*block)
	return l
}

func nameOf[T ~int32](names []string, prefix string, k T) string {
	if int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprint(prefix, k)
}

func (l *listing) list(values []VReg) string {
	var names []string
	for _, v := range values {
		names = append(names, nameOf(l.values, "v", v))
	}
	if names == nil {
		return ""
	}
	return "(" + strings.Join(names, " ") + ")"
}

// print shows the function with each operand's location, and the moves marked by a star. r may be nil.
func (l *listing) print(r *Result) string {
	if r == nil {
		r = &Result{Locs: make([]Loc, len(l.f.Operands))}
	}
	var out strings.Builder
	where := func(loc Loc) string {
		if loc.Kind == IsConstant {
			return "constant"
		}
		return loc.String()
	}
	cursor, maps := r.CursorAt(0), r.StackMaps
	for b, block := range l.f.Blocks {
		fmt.Fprintf(&out, "%s%s %v:", nameOf(l.blocks, "b", int32(b)), l.list(block.Params), block.Freq)
		for i := block.First; i < block.End; i++ {
			for _, m := range cursor.MovesBefore(i) {
				fmt.Fprintf(&out, "\n*\t%s: %s <- %s", nameOf(l.values, "v", m.VReg), where(m.To), where(m.From))
			}
			fmt.Fprintf(&out, "\n\t%s", nameOf(l.instrs, "i", i))
			for k, o := range l.f.OperandsOf(i) {
				fmt.Fprintf(&out, " %s%s%s%s", rolePrefixes[o.Role], nameOf(l.values, "v", o.VReg), separators[o.Where], where(r.LocsOf(l.f, i)[k]))
			}
			if len(maps) > 0 && maps[0].Instr == i {
				if len(maps[0].Slots) > 0 {
					fmt.Fprintf(&out, " references %v", maps[0].Slots)
				}
				maps = maps[1:]
			}
		}
		for k, s := range block.Succs {
			fmt.Fprintf(&out, "%s %s%s", []string{" ->", ""}[min(k, 1)], nameOf(l.blocks, "b", s), l.list(block.Args))
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "spill words %d\n", r.SpillWords)
	return out.String()
}
