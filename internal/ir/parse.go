package ir

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
)

// maxParsedID keeps a text from asking for huge side tables.
const maxParsedID = 1 << 22

// Parse reads the text form and verifies it. Blocks and named values keep their numbers. A line may end in a
// comment that starts with ";". Without preds=, a block's predecessors are in the order of the text; without
// odds=, its successors are equally likely.
func Parse(text string) (*Func, error) {
	p := parser{f: &Func{}, values: map[int32]*Value{}, blocks: map[int32]*Block{}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if p.line(line); p.err != nil {
			return nil, fmt.Errorf("line %d: %w", number, p.err)
		}
	}
	if p.finish(); p.err != nil {
		return nil, p.err
	}
	if err := p.f.Verify(); err != nil {
		return nil, err
	}
	return p.f, nil
}

// parser keeps the first error, and goes on with harmless values until the line ends.
type parser struct {
	f       *Func
	values  map[int32]*Value
	blocks  map[int32]*Block
	unnamed []*Value
	started bool
	err     error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *parser) line(line string) {
	line = strings.TrimSpace(line)
	rest, isHeader := strings.CutPrefix(line, "func ")
	if isHeader && !p.started {
		p.header(rest)
		return
	}
	words := fields(line)
	switch {
	case len(words) == 0:
	case !p.started:
		p.fail("expected func")
	case strings.HasSuffix(words[0], ":"):
		p.label(words)
	case len(p.f.Blocks) == 0:
		p.fail("expected a block")
	default:
		p.instruction(p.f.Blocks[len(p.f.Blocks)-1], words)
	}
}

func fields(line string) []string {
	line, _, _ = strings.Cut(line, ";")
	return strings.Fields(line)
}

func (p *parser) header(rest string) {
	p.started = true
	quoted, err := strconv.QuotedPrefix(rest)
	if err == nil {
		p.f.Name, err = strconv.Unquote(quoted)
	}
	if err != nil {
		p.err = errors.New("expected a quoted name")
	}
	for _, word := range fields(rest[len(quoted):]) {
		switch key, text, _ := strings.Cut(word, "="); key {
		case "index":
			p.f.Index = p.index(text)
		case "params":
			p.f.Params = list(text, p.valueType)
		case "results":
			p.f.Results = list(text, p.valueType)
		default:
			p.fail("unknown attribute %q", word)
		}
	}
}

func (p *parser) label(words []string) {
	b := p.block(strings.TrimSuffix(words[0], ":"))
	if b.Func != nil {
		p.fail("%v is defined twice", b)
	}
	b.Func = p.f
	p.f.Blocks = append(p.f.Blocks, b)
	for _, word := range words[1:] {
		switch key, text, _ := strings.Cut(word, "="); key {
		case "preds":
			b.Preds = list(text, p.block)
		case "freq":
			b.Freq = p.float(text)
		default:
			p.fail("unknown attribute %q", word)
		}
	}
}

func (p *parser) instruction(b *Block, words []string) {
	v := &Value{}
	if len(words) > 2 && words[1] == "=" {
		name, typeName, typed := strings.Cut(words[0], ":")
		if v = p.value(name); v.Block != nil {
			p.fail("%v is defined twice", v)
		}
		if typed {
			v.Type = p.valueType(typeName)
		}
		words = words[2:]
	} else {
		p.unnamed = append(p.unnamed, v)
	}
	v.Block = b
	p.mnemonic(v, words[0])
	if v.Kind == Phi {
		b.Phis = append(b.Phis, v)
	} else {
		b.Values = append(b.Values, v)
	}
	if v.Kind.IsCall() {
		v.Call = &CallInfo{}
	}
	if v.Kind.hasSnapshot() {
		v.Snapshot = &Snapshot{}
	}
	for _, word := range words[1:] {
		if key, text, ok := strings.Cut(word, "="); ok {
			p.attribute(v, key, text)
		} else if v.Kind == Const {
			p.literal(v, word)
		} else {
			v.Args = append(v.Args, p.value(word))
		}
	}
}

func (p *parser) mnemonic(v *Value, name string) {
	if k := slices.IndexFunc(kinds[:], func(row kindInfo) bool { return row.name == name }); k >= 0 && !Kind(k).hasOp() {
		v.Kind = Kind(k)
		return
	}
	name, raw := strings.CutPrefix(name, rawPrefix)
	o, ok := op.ByName(name)
	if !ok {
		p.fail("unknown operation %q", name)
	}
	v.Kind, v.Op = kindOf(o, raw), o
}

// kindOf is the kind of the values that apply o.
func kindOf(o op.Op, raw bool) Kind {
	switch {
	case raw && o.Has(op.Loads):
		return RawLoad
	case raw && o.Has(op.Stores):
		return RawStore
	case o.Has(op.Loads):
		return Load
	case o.Has(op.Stores):
		return Store
	default:
		return Compute
	}
}

func (p *parser) literal(v *Value, word string) {
	low, high, wide := strings.Cut(word, ",")
	if v.Imm = p.number(low); wide {
		v.ImmHigh = p.number(high)
	} else if v.Type == op.I32 && int64(v.Imm) == int64(int32(v.Imm)) {
		v.Imm = uint64(uint32(v.Imm))
	}
}

func (p *parser) attribute(v *Value, key, text string) {
	row, b := &kinds[v.Kind], v.Block
	switch {
	case key == row.imm && key != "":
		v.Imm = p.number(text)
	case key == row.index && key != "":
		v.Index = p.index(text)
	case key == "at":
		places := list(text, p.place)
		for i := range places[1:] {
			places[i].Caller = &places[i+1]
		}
		v.Pos = places[0]
	case key == "marks" && text == "exact" && v.Kind == Load:
		v.Exact = true
	case key == "results" && v.Call != nil:
		v.Call.Results = list(text, p.valueType)
	case key == "spares" && v.Call != nil:
		v.Call.Spares = State(p.index(text))
	case key == "request" && v.Kind == Request && strings.Count(text, ",") == 2:
		parts := list(text, p.index)
		v.Call.Request = state.Request{Kind: state.RequestKind(parts[0]), X: parts[1], Y: parts[2]}
	case key == "seen" && v.Kind.hasOp() && strings.Count(text, ",") == 2:
		parts := list(text, p.number)
		v.Seen = &Addresses{Count: uint32(parts[0]), Low: parts[1], High: parts[2]}
	case key == "window" && v.Op.Has(op.Loads|op.Stores) && strings.Count(text, ",") == 2:
		parts := list(text, p.index)
		v.Window = &Window{Base: parts[0], Bytes: parts[1], At: parts[2]}
	case key == "reason" && v.Snapshot != nil && slices.Contains(reasonNames[:], text):
		v.Snapshot.Reason = Reason(slices.Index(reasonNames[:], text))
	case key == "frame" && v.Snapshot != nil:
		v.Snapshot.Frames = append(v.Snapshot.Frames, p.frame(text))
	case key == "to" && v.Kind.Terminates():
		b.Succs = list(text, p.block)
	case key == "odds" && v.Kind.Terminates():
		b.Odds = list(text, p.float)
	case key == "cases" && v.Kind == Switch:
		b.Cases = list(text, func(word string) int32 { return int32(p.index(word)) })
	default:
		p.fail("%s=%s does not suit %v", key, text, v.Kind)
	}
}

func (p *parser) frame(text string) Frame {
	where, slots, hasSlots := strings.Cut(text, ",")
	place := p.place(where)
	frame := Frame{Func: place.Func, PC: place.PC}
	if hasSlots {
		frame.Slots = list(slots, func(word string) Slot { return Slot{Index: p.index(word)} })
	}
	return frame
}

// finish fills in what the text leaves implicit.
func (p *parser) finish() {
	for _, v := range p.unnamed {
		v.ID = p.f.values
		p.f.values++
	}
	listed := make([]bool, p.f.blocks)
	for _, b := range p.f.Blocks {
		listed[b.ID] = b.Preds != nil
	}
	for _, b := range p.f.Blocks {
		if b.Odds == nil && b.Succs != nil {
			b.Odds = slices.Repeat([]float32{1 / float32(len(b.Succs))}, len(b.Succs))
		}
		for _, s := range b.Succs {
			if !listed[s.ID] {
				s.Preds = append(s.Preds, b)
			}
		}
	}
	for v := range p.f.All {
		if v.Snapshot != nil && (v.Kind == Leave || len(v.Args) > 0) {
			v.Snapshot.takeTypes(v.SnapshotValues())
		}
	}
}

func (s *Snapshot) takeTypes(values []*Value) {
	for _, frame := range s.Frames {
		for i := 0; i < len(frame.Slots) && len(values) > 0; i++ {
			frame.Slots[i].Type, values = values[0].Type, values[1:]
		}
	}
}

func list[T any](text string, item func(string) T) []T {
	var items []T
	for word := range strings.SplitSeq(text, ",") {
		items = append(items, item(word))
	}
	return items
}

func (p *parser) value(name string) *Value {
	id := p.id(name, "v", &p.f.values)
	if p.values[id] == nil {
		p.values[id] = &Value{ID: id}
	}
	return p.values[id]
}

func (p *parser) block(name string) *Block {
	id := p.id(name, "b", &p.f.blocks)
	if p.blocks[id] == nil {
		p.blocks[id] = &Block{ID: id, Freq: 1}
	}
	return p.blocks[id]
}

// id reads a name such as v12, and raises bound above its number.
func (p *parser) id(name, prefix string, bound *int32) int32 {
	digits, ok := strings.CutPrefix(name, prefix)
	id, err := strconv.ParseUint(digits, 10, 32)
	if !ok || err != nil || id >= maxParsedID {
		p.fail("expected a name such as %s1, not %q", prefix, name)
		return 0
	}
	*bound = max(*bound, int32(id)+1)
	return int32(id)
}

func (p *parser) place(text string) Pos {
	fn, pc, _ := strings.Cut(text, ":")
	return Pos{Func: p.index(fn), PC: p.index(pc)}
}

func (p *parser) valueType(name string) op.Type {
	for t := op.I32; t <= op.Ref; t++ {
		if t.String() == name {
			return t
		}
	}
	p.fail("unknown type %q", name)
	return op.None
}

func (p *parser) number(text string) uint64 {
	digits, negative := strings.CutPrefix(text, "-")
	n, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		p.fail("expected a number, not %q", text)
	}
	if negative {
		return -n
	}
	return n
}

func (p *parser) index(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		p.fail("expected an index, not %q", text)
	}
	return uint32(n)
}

func (p *parser) float(text string) float32 {
	x, err := strconv.ParseFloat(text, 32)
	if err != nil {
		p.fail("expected a number, not %q", text)
	}
	return float32(x)
}
