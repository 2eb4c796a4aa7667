package mesh

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rawvm/rawvm/internal/op"
)

func mustAssemble(t *testing.T, source string, o AsmOptions) *Assembly {
	t.Helper()
	a, err := Assemble(source, o)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestEveryFieldHasADefaultAndARange(t *testing.T) {
	if err := DefaultMachine().Validate(); err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[Machine]().Fields() {
		m := DefaultMachine()
		value := reflect.ValueOf(&m).Elem().FieldByIndex(field.Index)
		if value.IsZero() {
			t.Errorf("%s has no default", field.Name)
		}
		value.SetInt(-1)
		wantError(t, m.Validate(), field.Tag.Get("toml")+" is -1")
	}
	m := DefaultMachine()
	m.CodeBlock = 12
	wantError(t, m.Validate(), "code-block is 12, but must be a power of two")
}

func TestManualHasEveryKeyAndAnExampleThatAssembles(t *testing.T) {
	manual, err := os.ReadFile("../../docs/machine.md")
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[Machine]().Fields() {
		if key := "`" + field.Tag.Get("toml") + "`"; !strings.Contains(string(manual), key) {
			t.Errorf("the manual lacks %s", key)
		}
	}
	if a := mustAssemble(t, strings.Split(string(manual), "```")[1], AsmOptions{}); len(a.Switch) == 0 {
		t.Error("the example has no switch code")
	}
}

func TestAssemble(t *testing.T) {
	a := mustAssemble(t, `
		.reg base r2 ; a comment
		top: i64.load.spec r1, [base+TABLE-8]
		     i32.store8 [TABLE + 1], net
		     const r1, -TABLE - ~1
		     (p1) i64.lt_u p2:p3, r1, end-top
		     (p2) jump.likely top
		     putm r1, r2, r3, 5, 64
		     route turn
		.switch
		turn: tile->east, tile -> south, ifz.likely west turn
		.tile
		end:`, AsmOptions{TileBase: 100, SwitchBase: 7, Symbols: map[string]int64{"TABLE": 64}})
	want := []Instr{
		{Kind: Load, Op: op.I64Load, Dst: R0 + 1, A: R0 + 2, Imm: 56, Speculative: true},
		{Kind: Store, Op: op.I32Store8, B: Net, Imm: 65},
		{Kind: Const, Dst: R0 + 1, Imm: -62},
		{Kind: Compute, Op: op.I64LtU, Guard: P0 + 1, Dst: P0 + 2, Dst2: P0 + 3, A: R0 + 1, UseImm: true, Imm: 7},
		{Kind: Jump, Guard: P0 + 2, Likely: true, Imm: 100},
		{Kind: PutMasked, A: R0 + 1, B: R0 + 2, C: R0 + 3, Imm: MaskedImm(5, 64)},
		{Kind: Route, Imm: 7},
	}
	if !slices.Equal(a.Tile, want) {
		t.Errorf("got %v, want %v", a.Tile, want)
	}
	route := SwitchInstr{From: [NumLinks]Link{East: Tile, South: Tile}, Control: GotoIfZero, Cond: West, Likely: true, Target: 7}
	if !slices.Equal(a.Switch, []SwitchInstr{route}) {
		t.Errorf("got %v, want %v", a.Switch, route)
	}
}

// sample fills in every operand of an instruction.
func sample(in Instr) Instr {
	for i, o := range in.operands() {
		switch r := in.register(o.shape); {
		case o.shape == shapeBits:
			in.Imm |= min(o.high, 3) << o.shift
		case r == nil:
			in.Imm = 11
		case o.files == VectorFile:
			*r = V0 + Reg(i)
		default:
			*r = R0 + Reg(i)
		}
	}
	return in
}

func TestDisassemblyReassembles(t *testing.T) {
	options := AsmOptions{TileBase: 10, SwitchBase: 10}
	a := mustAssemble(t, `
		(p15) test p1:p2, net, -8
		f32.add r1, r2, 0xbf800000
		i64.store [r1-8], r2
		v128.load.spec v1, [16]
		const32 r1, 0xffffffff
		move p1, net
		jump 5
		.switch
		nop
		north->tile, goto 10
		if tile 99
		east->west, west->east, stop`, options)
	for k := range Kind(len(forms)) {
		if !k.HasOp() {
			a.Tile = append(a.Tile, sample(Instr{Kind: k}))
		}
	}
	for o := op.Invalid + 1; o < op.Count; o++ {
		a.Tile = append(a.Tile, sample(Instr{Kind: opForms[o].kind, Op: o}))
	}
	m := DefaultMachine()
	for _, in := range a.Tile {
		if err := m.ValidateInstr(in); err != nil {
			t.Error(err)
		}
	}
	listing := Disassemble(a.Tile, options.TileBase, a.Switch, options.SwitchBase)
	again := mustAssemble(t, listing, options)
	if !slices.Equal(a.Tile, again.Tile) || !slices.Equal(a.Switch, again.Switch) {
		t.Errorf("this listing gives other code:\n%s", listing)
	}
	for _, line := range []string{"jump L0", "jump 5", "route S1", "goto S0"} {
		if !strings.Contains(listing, line) {
			t.Errorf("the listing lacks %q", line)
		}
	}
}

func TestAssemblerErrors(t *testing.T) {
	for source, want := range map[string]string{
		"nop\nfrob r1":                    `line 2: frob r1: unknown instruction "frob"`,
		"a:\na:":                          "line 2: a is already defined",
		"move r1":                         "takes 2 operands, not 1",
		"move r1, v1":                     "within one file",
		"move r1, r128":                   `"r128" is not a register`,
		"jump nowhere":                    `"nowhere" is not a number`,
		"const r1, 0x80000000":            "does not fit",
		"i64.and r1, r1, 0xffffffff":      "does not fit",
		"const r1, 1+":                    "a value is missing",
		"f64.add r1, r2, 3":               `"3" is not a register`,
		"i32.add p1, r2, 3":               "p1 is the wrong kind of register",
		"i32.eq p1:p1, r2, 3":             "two different predicates",
		"i32.load r1, r2":                 "in brackets",
		"i32.load.spec net, [0]":          "cannot hold a deferred trap",
		"i32.store.spec [0], r1":          "does not belong",
		"(r1) nop":                        "not a predicate",
		"(p1":                             "unknown instruction",
		"select v1, v2, r1, r2":           "mixes vectors and words",
		"field r1, r2, 0, 65, 0":          "the length is 65, but must be from 1 to 64",
		"i64x2.extract_lane r1, v1, 2":    "the lane is 2",
		".word 3":                         "unknown directive",
		".reg x":                          "want a name and a register",
		".switch\nup->tile":               `"up" is not north`,
		".switch\neast->tile, west->tile": "two moves go to tile",
		".switch\nstop, goto 0":           "two ways",
	} {
		_, err := Assemble(source, AsmOptions{})
		wantError(t, err, want)
	}
}

func TestInstructionsBeyondTheMachine(t *testing.T) {
	m := DefaultMachine()
	m.MessageWords = 8
	for source, want := range map[string]string{
		"move r64, r1":                "no register r64",
		"(p16) nop":                   "no register p16",
		"v128.not v16, v0":            "no register v16",
		"send r1, r2, 9":              "at most 8 words",
		"recv r60, r2, 5":             "past the last register",
		"putm r1, r2, r3, 0, 0x10000": "at most 16384 bytes",
	} {
		wantError(t, m.ValidateInstr(mustAssemble(t, source, AsmOptions{}).Tile[0]), want)
	}
	wantError(t, m.ValidateInstr(Instr{Kind: 99}), "kind 99")
	wantError(t, m.ValidateInstr(Instr{Kind: Load, Op: op.I32Add}), "does not suit")
	wantError(t, m.ValidateInstr(Instr{Kind: Nop, A: R0}), "does not belong")
	wantError(t, SwitchInstr{Control: GotoIf}.Validate(), "take a condition")
}
