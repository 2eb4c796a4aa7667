package asm

// Two judges that are not ours check the encodings. golang.org/x/arch decodes all but the BMI instructions, and
// those must equal what Go's assembler makes of them.

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

var bmi = []Op{ANDN, RORX, SHLX, SHRX, SARX}

func assemble(write func(*Assembler)) []byte {
	var a Assembler
	write(&a)
	code := make([]byte, a.Layout())
	a.Write(code, 0)
	return code
}

func encoding(in Inst) []byte {
	return assemble(func(a *Assembler) {
		a.Here()
		a.Add(&in)
	})
}

// sizesOf lists the sizes with which a form can be used.
func sizesOf(o Op, f form) []Size {
	name := table[o].name
	switch {
	case o == MOV:
		return []Size{Long, Quad, Byte, Word}
	case o == NEG || o == CMP || o == TEST:
		return []Size{Long, Quad, Byte}
	case o == VMOVUPS || o == VPBROADCASTB:
		return []Size{Long, Ymm}
	case o == MOVSXD || name == "wrgsbase":
		return []Size{Quad}
	case slices.Contains([]Op{JMP, CALL, RET, SET}, o):
		return []Size{Long}
	case name[0] != 'v' || o == VMOVD || strings.Contains(name, "2si") || strings.Contains(name, "si2") || strings.HasSuffix(name, "rd") && strings.Contains(f.operands, "m"):
		return []Size{Long, Quad}
	}
	return []Size{Long}
}

func randomMemory(r *rand.Rand) Operand {
	if r.IntN(10) == 0 {
		return Label(0).Data()
	}
	regs := []Reg{RAX, RCX, RDX, RBX, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, NoReg, RSP}
	o := regs[r.IntN(len(regs))].At([]int32{0, 0, 1, -128, 127, 128, -129, 1<<31 - 1, -1 << 31}[r.IntN(9)])
	if index := regs[r.IntN(len(regs)-1)]; index != NoReg && r.IntN(2) == 0 {
		o = o.Indexed(index, uint8(r.IntN(4)))
	}
	o.Kind = Memory + Kind(r.IntN(3))
	return o
}

func randomInst(r *rand.Rand, o Op, f form, size Size) Inst {
	in := Inst{Op: o, Size: size}
	if o.conditional() {
		in.Cond = Cond(r.IntN(16))
	}
	for i, letter := range f.operands {
		switch in.Args[i] = Reg(r.IntN(16)).Operand(); {
		case letter == 'a' || strings.ContainsRune("mMn", letter) && r.IntN(2) == 0:
			in.Args[i] = randomMemory(r)
		case letter == 'c':
			in.Args[i] = RCX.Operand()
		case letter == 'u' || (letter == 'b' || letter == 'd') && size == Byte:
			in.Args[i] = Imm(r.Int32N(128))
		case letter == 'b':
			in.Args[i] = Imm(int32(int8(r.Int32())))
		case letter == 'd' && size == Word:
			in.Args[i] = Imm(r.Int32N(1 << 15))
		case letter == 'd':
			in.Args[i] = Imm(int32(r.Uint32()))
		case letter <= 'Z':
			in.Args[i].Reg += X0
		}
	}
	return in
}

// samples has instructions of every form and size.
func samples() (list []Inst) {
	r := rand.New(rand.NewPCG(1, 0))
	for o, row := range table {
		for _, f := range row.forms {
			for _, size := range sizesOf(Op(o), f) {
				for range 150 {
					list = append(list, randomInst(r, Op(o), f, size))
				}
			}
		}
	}
	return list
}

// theirName is the mnemonic that the decoder should report.
func theirName(in Inst) string {
	name := table[in.Op].name
	if in.Op.conditional() {
		return name + condNames[in.Cond]
	}
	if quad, ok := map[string]string{"cdq": "cqo", "vmovd": "vmovq", "vpextrd": "vpextrq", "vpinsrd": "vpinsrq"}[name]; ok && in.Size == Quad {
		return quad
	}
	if in.Op == MOVZXB || in.Op == MOVZXW || in.Op == MOVSXB || in.Op == MOVSXW {
		return name[:len(name)-1]
	}
	return name
}

// ourReg gives the register and the size that one of the decoder's stands for.
func ourReg(r x86asm.Reg) (Reg, Size) {
	for _, class := range []struct {
		first, last x86asm.Reg
		ours        Reg
		size        Size
	}{
		{x86asm.AL, x86asm.BL, RAX, Byte}, {x86asm.SPB, x86asm.R15B, RSP, Byte}, {x86asm.AX, x86asm.R15W, RAX, Word},
		{x86asm.EAX, x86asm.R15L, RAX, Long}, {x86asm.RAX, x86asm.R15, RAX, Quad},
		{x86asm.X0, x86asm.X15, X0, Long}, {x86asm.Y0, x86asm.Y15, X0, Ymm},
	} {
		if r >= class.first && r <= class.last {
			return class.ours + Reg(r-class.first), class.size
		}
	}
	return NoReg, Long
}

func ourOperand(arg x86asm.Arg, kind Kind, length int) Operand {
	switch arg := arg.(type) {
	case x86asm.Reg:
		r, _ := ourReg(arg)
		return r.Operand()
	case x86asm.Imm:
		return Imm(int32(arg))
	case x86asm.Rel:
		return Label(int(arg) + length).Target()
	case x86asm.Mem:
		if arg.Base == x86asm.RIP || arg.Base == 0 && arg.Scale == 0 {
			return Label(int32(arg.Disp) + int32(length)).Data()
		}
		base, _ := ourReg(arg.Base)
		index, _ := ourReg(arg.Index)
		o := Operand{Kind: kind, Reg: base, Index: index, Value: int32(arg.Disp)}
		if index != NoReg {
			o.Scale = uint8(slices.Index([]uint8{1, 2, 4, 8}, arg.Scale))
		}
		return o
	}
	return Operand{}
}

// theirSize is the size that the decoder shows, for an instruction that can have several.
func theirSize(in Inst, decoded x86asm.Inst) Size {
	for _, arg := range decoded.Args {
		isCount := arg == x86asm.CL && slices.Contains([]Op{ROL, ROR, SHL, SHR, SAR}, in.Op)
		if r, ok := arg.(x86asm.Reg); ok && !isCount {
			if ours, size := ourReg(r); !ours.IsVector() || in.Op == VMOVUPS || in.Op == VPBROADCASTB {
				return size
			}
		}
	}
	if decoded.MemBytes == 0 {
		return in.Size // the name shows it
	}
	return map[int]Size{1: Byte, 2: Word, 4: Long, 8: Quad}[decoded.MemBytes]
}

func TestIndependentDecoderAgrees(t *testing.T) {
	for _, in := range samples() {
		if slices.Contains(bmi, in.Op) {
			continue
		}
		// The decoder takes no prefix before VEX, so those of the segment are checked here.
		code, kind := encoding(in), Memory
		rest := code
		for i, prefix := range []byte{0x65, 0x67} {
			if rest[0] == prefix && kind == Memory+Kind(i) {
				rest, kind = rest[1:], kind+1
			}
		}
		decoded, err := x86asm.Decode(rest, 64)
		got := in
		for i := range got.Args {
			got.Args[i] = ourOperand(decoded.Args[i], kind, len(code))
		}
		if len(sizesOf(in.Op, table[in.Op].forms[0])) > 1 {
			got.Size = theirSize(in, decoded)
		}
		if err != nil || decoded.Len != len(rest) || strings.ToLower(decoded.Op.String()) != theirName(in) || got != in {
			t.Fatalf("%v is %x, which decodes as %v, that is %v (%v)", in, code, decoded, got, err)
		}
	}
}

func goSyntax(o Operand) string {
	name := func(r Reg) string {
		if r < R8 {
			return strings.ToUpper(r.String()[1:])
		}
		return strings.ToUpper(r.String())
	}
	switch {
	case o.Kind == Immediate:
		return fmt.Sprint("$", o.Value)
	case o.Kind == Register:
		return name(o.Reg)
	case o.Index == NoReg:
		return fmt.Sprintf("%d(%s)", o.Value, name(o.Reg))
	}
	return fmt.Sprintf("%d(%s)(%s*%d)", o.Value, name(o.Reg), name(o.Index), 1<<o.Scale)
}

func TestGoAssemblerAgreesOnBMI(t *testing.T) {
	source, want := "TEXT ·f(SB), 4|512, $0\n", []byte(nil)
	for _, in := range samples() {
		if !slices.Contains(bmi, in.Op) || slices.ContainsFunc(in.Args[:], func(o Operand) bool { return o.IsMemory() && (o.Kind != Memory || o.Reg == NoReg) }) {
			continue
		}
		source += fmt.Sprintf("%s%c %s, %s, %s\n", strings.ToUpper(table[in.Op].name), "LQ"[in.Size], goSyntax(in.Args[2]), goSyntax(in.Args[1]), goSyntax(in.Args[0]))
		want = append(want, encoding(in)...)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f.s"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "tool", "asm", "-S", "-p", "p", "-o", filepath.Join(dir, "f.o"), filepath.Join(dir, "f.s"))
	cmd.Env = append(os.Environ(), "GOARCH=amd64")
	listing, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, listing)
	}
	var got []byte
	for _, row := range regexp.MustCompile(`(?m)^\t0x[0-9a-f]+((?: [0-9a-f]{2}\b)+) `).FindAllSubmatch(listing, -1) {
		got, _ = hex.AppendDecode(got, bytes.ReplaceAll(row[1], []byte(" "), nil))
	}
	if len(want) == 0 || !bytes.Equal(got, want) {
		t.Errorf("Go assembles\n%x\nwant\n%x", got, want)
	}
}

func TestDisassemblyIsTheText(t *testing.T) {
	for _, in := range samples() {
		if got := Disassemble(encoding(in)); got != fmt.Sprintf("     0  %v\n", in) {
			t.Fatalf("%v is listed as %q", in, got)
		}
	}
}

func TestConstantsAreLoadedWhole(t *testing.T) {
	for r := range X0 {
		for _, n := range []uint64{1, 1<<32 - 1, 1 << 32, 1<<64 - 1<<31, 1<<64 - 1<<31 - 1} {
			code := assemble(func(a *Assembler) { a.Load(r, n) })
			in, err := x86asm.Decode(code, 64)
			if err != nil {
				t.Fatal(err)
			}
			got, size := ourReg(in.Args[0].(x86asm.Reg))
			value := uint64(in.Args[1].(x86asm.Imm))
			if size == Long {
				value = uint64(uint32(value))
			}
			if in.Op != x86asm.MOV || in.Len != len(code) || got != r || value != n {
				t.Errorf("loading %#x into %v gives %v", n, r, in)
			}
		}
	}
}

func TestJumpsReachTheirLabels(t *testing.T) {
	r, sizes := rand.New(rand.NewPCG(2, 0)), map[int]int{}
	for range 200 {
		var a Assembler
		const n = 100
		a.NewLabels(n)
		var jumps []Inst
		for l := range Label(n) {
			if r.IntN(8) == 0 {
				a.Align(32)
			}
			a.Bind(l)
			in := Make(JMP, Long, min(max(l+Label(r.IntN(61)-30), 0), n-1).Target())
			if r.IntN(2) == 0 {
				in.Op, in.Cond = J, Cond(r.IntN(16))
			}
			a.Add(&in)
			jumps = append(jumps, in)
		}
		code := make([]byte, a.Layout())
		a.Write(code, 0)
		for at := 0; at < len(code); {
			in, err := x86asm.Decode(code[at:], 64)
			if at += in.Len; err == nil && in.Op == x86asm.NOP {
				continue
			}
			want := Label(a.Offset(Label(jumps[0].Args[0].Value))).Target()
			if err != nil || strings.ToLower(in.Op.String()) != theirName(jumps[0]) || ourOperand(in.Args[0], Memory, at) != want {
				t.Fatalf("%v before %#x, want %v to %v (%v)", in, at, jumps[0], want, err)
			}
			jumps = jumps[1:]
			sizes[in.Len]++
		}
	}
	if sizes[shortJumpSize] == 0 || sizes[longJumpSize] == 0 || sizes[longBranchSize] == 0 {
		t.Errorf("the sizes of the jumps are %v", sizes)
	}
}
