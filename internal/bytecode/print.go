package bytecode

import (
	"fmt"
	"math"
	"strings"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/state"
)

// String lists the function, an instruction a line after its pc.
func (f *Func) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "func %d %v -> %v, %d locals, %d slots\n", f.Index, f.Params, f.Results, len(f.Locals), f.FrameSlots)
	for pc := range f.Code {
		in := &f.Code[pc]
		fmt.Fprintf(&b, "%4d  ", pc)
		if in.Kind.HasDst() {
			fmt.Fprintf(&b, "s%d = ", in.Dst)
		}
		b.WriteString(f.describe(in))
		b.WriteByte('\n')
	}
	return b.String()
}

var requestNames = [...]string{
	state.MemoryGrow: "memory.grow", state.MemoryInit: "memory.init", state.DataDrop: "data.drop",
	state.TableGet: "table.get", state.TableSet: "table.set", state.TableSize: "table.size",
	state.TableGrow: "table.grow", state.TableFill: "table.fill", state.TableCopy: "table.copy",
	state.TableInit: "table.init", state.ElemDrop: "elem.drop", state.RefFunc: "ref.func",
	state.SharedGlobalGet: "global.get", state.SharedGlobalSet: "global.set",
}

func (f *Func) describe(in *Instr) string {
	operands := strings.Join([]string{slotName(in.A), slotName(in.B), slotName(in.C)}[:in.arity()], ", ")
	switch in.Kind {
	case Const:
		return fmt.Sprintf("%v %s", in.Type, literal(in.Type, in.Imm))
	case ConstVector:
		return fmt.Sprintf("v128 0x%016x%016x", f.Vectors[in.Imm].Hi, f.Vectors[in.Imm].Lo)
	case Move:
		return fmt.Sprintf("%v %s", in.Type, operands)
	case Compute:
		if in.Op.Info().Lanes != 0 {
			operands += fmt.Sprint(", lane ", in.Imm)
		}
		return fmt.Sprintf("%v %s", in.Op, operands)
	case ComputeImm:
		return fmt.Sprintf("%v %s, %s", in.Op, operands, literal(in.Op.Info().Args[1], in.Imm))
	case Select:
		return fmt.Sprintf("%v.select %s", in.Type, operands)
	case Load:
		return fmt.Sprintf("%v [s%d+%d]", in.Op, in.A, in.Imm)
	case Store:
		return fmt.Sprintf("%v [s%d+%d], s%d", in.Op, in.A, in.Imm, in.B)
	case GlobalGet:
		return fmt.Sprintf("%v g%d", in.Type, in.Imm)
	case GlobalSet:
		return fmt.Sprintf("g%d = %v %s", in.Imm, in.Type, operands)
	case MemorySize:
		return "memory.size"
	case MemoryCopy:
		return "memory.copy " + operands
	case MemoryFill:
		return "memory.fill " + operands
	case Request:
		site := &f.Requests[in.Imm]
		return fmt.Sprintf("request %s %d %d from s%d", requestNames[site.Kind], site.X, site.Y, in.A)
	case Call:
		return fmt.Sprintf("call %d from s%d", in.Imm, in.A)
	case CallIndirect:
		site := f.IndirectCalls[in.C]
		return fmt.Sprintf("call table %d [s%d] type %d from s%d", site.Table, in.B, site.Type, in.A)
	case Loop:
		info := &f.Loops[in.C]
		return fmt.Sprintf("loop %d until %d, parent %d, stack %v", in.C, info.End, info.Parent, info.Stack)
	case Jump:
		return fmt.Sprint("jump ", in.Imm)
	case JumpIf:
		return fmt.Sprintf("jump %d if %s", in.Imm, operands)
	case JumpIfZero:
		return fmt.Sprintf("jump %d unless %s", in.Imm, operands)
	case Switch:
		return fmt.Sprintf("switch %s %v", operands, f.Switches[in.C])
	case Return:
		if len(f.Results) == 0 {
			return "return"
		}
		return "return from " + slotName(in.A)
	}
	return "unreachable"
}

func slotName(slot Slot) string { return fmt.Sprint("s", slot) }

func literal(typ op.Type, bits uint64) string {
	switch typ {
	case op.I32:
		return fmt.Sprint(int32(bits))
	case op.F32:
		return fmt.Sprint(math.Float32frombits(uint32(bits)))
	case op.F64:
		return fmt.Sprint(math.Float64frombits(bits))
	}
	return fmt.Sprint(int64(bits))
}
