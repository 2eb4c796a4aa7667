package mesh

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rawvm/rawvm/internal/op"
)

// AsmOptions say where assembled code will stand, and what its symbols mean.
type AsmOptions struct {
	TileBase, SwitchBase int32
	Symbols              map[string]int64
}

// Assembly is assembled code. Labels holds the addresses of both code spaces.
type Assembly struct {
	Tile   []Instr
	Switch []SwitchInstr
	Labels map[string]int32
}

// statement is a line of source without its labels and comment.
type statement struct {
	line     int
	text     string
	isSwitch bool
}

type assembler struct {
	Assembly
	symbols map[string]int64
	aliases map[string]Reg
}

// Assemble translates the assembly language of docs/machine.md. It applies the rules that hold on every machine,
// and leaves the rest to Machine.ValidateInstr.
func Assemble(source string, o AsmOptions) (*Assembly, error) {
	a := assembler{Assembly: Assembly{Labels: map[string]int32{}}, symbols: o.Symbols, aliases: map[string]Reg{}}
	statements, err := a.placeLabels(source, o)
	if err != nil {
		return nil, err
	}
	for _, s := range statements {
		switch {
		case s.text[0] == '.':
			err = a.directive(s.text)
		case s.isSwitch:
			err = a.switchInstr(s.text)
		default:
			err = a.tileInstr(s.text)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %s: %w", s.line, s.text, err)
		}
	}
	return &a.Assembly, nil
}

// placeLabels is the first pass. It follows the sections, and gives each label its address.
func (a *assembler) placeLabels(source string, o AsmOptions) ([]statement, error) {
	var statements []statement
	next := &o.TileBase
	for i, text := range strings.Split(source, "\n") {
		text, _, _ = strings.Cut(text, ";")
		text = strings.TrimSpace(text)
		for {
			name, rest, ok := strings.Cut(text, ":")
			if !ok || !isName(name) {
				break
			}
			if _, err := a.term(name); err == nil {
				return nil, fmt.Errorf("line %d: %s is already defined", i+1, name)
			}
			a.Labels[name] = *next
			text = strings.TrimSpace(rest)
		}
		switch text {
		case "":
		case ".tile":
			next = &o.TileBase
		case ".switch":
			next = &o.SwitchBase
		default:
			statements = append(statements, statement{i + 1, text, next == &o.SwitchBase})
			if text[0] != '.' {
				*next++
			}
		}
	}
	return statements, nil
}

func isName(s string) bool {
	foreign := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return s != "" && !unicode.IsDigit(rune(s[0])) && !strings.ContainsFunc(s, foreign)
}

func (a *assembler) directive(text string) error {
	fields := strings.Fields(text)
	if fields[0] != ".reg" {
		return errors.New("unknown directive")
	}
	if len(fields) != 3 || !isName(fields[1]) {
		return errors.New("want a name and a register")
	}
	r, err := a.register(fields[2])
	a.aliases[fields[1]] = r
	return err
}

// cutWord splits off the text before the first space.
func cutWord(text string) (first, rest string) {
	text = strings.TrimSpace(text)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

func (a *assembler) tileInstr(text string) (err error) {
	var in Instr
	if guarded, ok := strings.CutPrefix(text, "("); ok {
		var guard string
		guard, text, _ = strings.Cut(guarded, ")")
		if in.Guard, err = a.register(guard); err != nil {
			return err
		}
	}
	name, text := cutWord(text)
	name, in.Speculative = strings.CutSuffix(name, speculativeSuffix)
	name, in.Likely = strings.CutSuffix(name, likelySuffix)
	if !in.setMnemonic(name) {
		return fmt.Errorf("unknown instruction %q", name)
	}
	var texts []string
	if text != "" {
		texts = strings.Split(text, ",")
	}
	operands := in.operands()
	if len(texts) != len(operands) {
		return fmt.Errorf("%s takes %d operands, not %d", name, len(operands), len(texts))
	}
	for i, o := range operands {
		if err := a.operand(&in, o, strings.TrimSpace(texts[i])); err != nil {
			return err
		}
	}
	a.Tile = append(a.Tile, in)
	return in.checkForm()
}

func (in *Instr) setMnemonic(name string) bool {
	if o, ok := op.ByName(name); ok {
		in.Kind, in.Op = opForms[o].kind, o
		return true
	}
	for k, form := range forms {
		if name != "" && form.name == name {
			in.Kind = Kind(k)
			return true
		}
	}
	return false
}

func (a *assembler) operand(in *Instr, o operand, text string) (err error) {
	switch o.shape {
	case shapeAddress:
		return a.address(in, text)
	case shapeBits:
		v, err := a.expression(text)
		if err == nil && (v < int64(o.low) || v > int64(o.high)) {
			return o.rangeError(v)
		}
		in.Imm |= int32(v) << o.shift
		return err
	case shapeDstPair:
		if first, second, ok := strings.Cut(text, ":"); ok {
			text = first
			if in.Dst2, err = a.register(second); err != nil {
				return err
			}
		}
	}
	if r := in.register(o.shape); r != nil {
		if *r, err = a.register(text); err == nil || o.shape != shapeBOrImm {
			return err
		}
		in.UseImm = true
	}
	// Where the immediate is sign-extended to 64 bits, 0xffffffff would not mean what it says.
	extended := o.shape != shapeUnsigned && (in.Kind != Compute || in.Op.Info().Args[1] == op.I64)
	in.Imm, err = a.immediate(text, extended)
	return err
}

func (a *assembler) address(in *Instr, text string) (err error) {
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return fmt.Errorf("want an address in brackets, not %q", text)
	}
	text = text[1 : len(text)-1]
	base := text[:termEnd(text)]
	if r, err := a.register(base); err == nil {
		in.A, text = r, "0"+text[len(base):]
	}
	in.Imm, err = a.immediate(text, true)
	return err
}

func (a *assembler) register(text string) (Reg, error) {
	text = strings.TrimSpace(text)
	if r, ok := a.aliases[text]; ok {
		return r, nil
	}
	if r, ok := registerNames[text]; ok {
		return r, nil
	}
	return NoReg, fmt.Errorf("%q is not a register", text)
}

var registerNames = func() map[string]Reg {
	names := make(map[string]Reg, Net)
	for r := R0; r <= Net; r++ {
		names[r.String()] = r
	}
	return names
}()

func (a *assembler) immediate(text string, signedOnly bool) (int32, error) {
	v, err := a.expression(text)
	if err == nil && (v < math.MinInt32 || v > math.MaxUint32 || signedOnly && v > math.MaxInt32) {
		return 0, fmt.Errorf("%d does not fit the immediate", v)
	}
	return int32(v), err
}

// termEnd finds the sign that ends the first term of a sum.
func termEnd(text string) int {
	operand := strings.TrimLeft(text, "+-~ \t")
	if i := strings.IndexAny(operand, "+-"); i >= 0 {
		return len(text) - len(operand) + i
	}
	return len(text)
}

// expression adds up terms. Each term after the first keeps the sign before it.
func (a *assembler) expression(text string) (int64, error) {
	end := termEnd(text)
	sum, err := a.term(text[:end])
	if err != nil || end == len(text) {
		return sum, err
	}
	rest, err := a.expression(text[end:])
	return sum + rest, err
}

func (a *assembler) term(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, errors.New("a value is missing")
	}
	switch text[0] {
	case '+':
		return a.term(text[1:])
	case '-':
		v, err := a.term(text[1:])
		return -v, err
	case '~':
		v, err := a.term(text[1:])
		return ^v, err
	}
	if v, ok := a.symbols[text]; ok {
		return v, nil
	}
	if v, ok := a.Labels[text]; ok {
		return int64(v), nil
	}
	if v, err := strconv.ParseInt(text, 0, 64); err == nil {
		return v, nil
	}
	return 0, fmt.Errorf("%q is not a number, a symbol or a label", text)
}

func (a *assembler) switchInstr(text string) error {
	var s SwitchInstr
	if text != forms[Nop].name {
		for part := range strings.SplitSeq(text, ",") {
			var err error
			if from, to, ok := strings.Cut(part, "->"); ok {
				err = s.addMove(from, to)
			} else {
				err = a.control(&s, part)
			}
			if err != nil {
				return err
			}
		}
	}
	a.Switch = append(a.Switch, s)
	return nil
}

func (s *SwitchInstr) addMove(fromText, toText string) error {
	from, err := parseLink(fromText)
	if err != nil {
		return err
	}
	to, err := parseLink(toText)
	if err != nil {
		return err
	}
	if s.From[to] != NoLink {
		return fmt.Errorf("two moves go to %v", to)
	}
	s.From[to] = from
	return nil
}

func parseLink(text string) (Link, error) {
	text = strings.TrimSpace(text)
	if i := slices.Index(linkNames[:], text); i > 0 {
		return Link(i), nil
	}
	return NoLink, fmt.Errorf("%q is not north, east, south, west or tile", text)
}

func (a *assembler) control(s *SwitchInstr, text string) (err error) {
	if s.Control != Next {
		return errors.New("it has two ways to go on")
	}
	name, text := cutWord(text)
	name, s.Likely = strings.CutSuffix(name, likelySuffix)
	i := slices.Index(controlNames[:], name)
	if i <= 0 {
		return fmt.Errorf("%q is not a move, goto, if, ifz or stop", name)
	}
	s.Control = Control(i)
	switch s.Control {
	case Stop:
		if text != "" {
			return errors.New("stop takes no operand")
		}
		return nil
	case GotoIf, GotoIfZero:
		name, text = cutWord(text)
		if s.Cond, err = parseLink(name); err != nil {
			return err
		}
	}
	s.Target, err = a.immediate(text, true)
	return err
}
