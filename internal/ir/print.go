package ir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rawvm/rawvm/internal/op"
)

// String is the function in the text form that Parse reads. Attributes that have their default are left out.
func (f *Func) String() string {
	var w strings.Builder
	fmt.Fprintf(&w, "func %q", f.Name)
	if f.Index != 0 {
		fmt.Fprintf(&w, " index=%d", f.Index)
	}
	writeList(&w, "params", f.Params)
	writeList(&w, "results", f.Results)
	w.WriteByte('\n')
	for _, b := range f.Blocks {
		fmt.Fprintf(&w, "%v:", b)
		writeList(&w, "preds", b.Preds)
		if b.Freq != 1 {
			fmt.Fprintf(&w, " freq=%.4g", b.Freq)
		}
		w.WriteByte('\n')
		for _, list := range [...][]*Value{b.Phis, b.Values} {
			for _, v := range list {
				fmt.Fprintf(&w, "  %s\n", v.Text())
			}
		}
	}
	return w.String()
}

func writeList[T any](w *strings.Builder, key string, items []T) {
	for i, item := range items {
		if i == 0 {
			fmt.Fprintf(w, " %s=%v", key, item)
		} else {
			fmt.Fprintf(w, ",%v", item)
		}
	}
}

func (b *Block) String() string { return "b" + strconv.Itoa(int(b.ID)) }

func (v *Value) String() string { return "v" + strconv.Itoa(int(v.ID)) }

// String lists the place as function:pc, and then those that it was inlined at.
func (p Pos) String() string {
	text := fmt.Sprintf("%d:%d", p.Func, p.PC)
	for at := p.Caller; at != nil; at = at.Caller {
		text += fmt.Sprintf(",%d:%d", at.Func, at.PC)
	}
	return text
}

// Text is the value's line in the text form.
func (v *Value) Text() string {
	var w strings.Builder
	row := &kinds[v.Kind]
	if v.Type != op.None {
		fmt.Fprintf(&w, "%v:%v = ", v, v.Type)
	} else if v.Kind.IsCall() {
		fmt.Fprintf(&w, "%v = ", v)
	}
	if v.Kind.IsRaw() {
		w.WriteString(rawPrefix)
	}
	if v.Kind.hasOp() {
		w.WriteString(v.Op.String())
	} else {
		w.WriteString(row.name)
	}
	if v.Kind == Const {
		w.WriteString(" " + v.literal())
	}
	for _, a := range v.Args {
		fmt.Fprintf(&w, " %v", a)
	}
	if row.index != "" && (v.Index != 0 || row.index != "memory") {
		fmt.Fprintf(&w, " %s=%d", row.index, v.Index)
	}
	if row.imm != "" && (v.Imm != 0 || !v.Kind.hasOp() && v.Kind != Branch) {
		fmt.Fprintf(&w, " %s=%d", row.imm, int64(v.Imm))
	}
	if v.Kind == Request {
		r := v.Call.Request
		fmt.Fprintf(&w, " request=%d,%d,%d", r.Kind, r.X, r.Y)
	}
	if v.Call != nil {
		writeList(&w, "results", v.Call.Results)
		if v.Call.Spares != 0 {
			fmt.Fprintf(&w, " spares=%d", v.Call.Spares)
		}
	}
	if v.Seen != nil {
		fmt.Fprintf(&w, " seen=%d,%d,%d", v.Seen.Count, v.Seen.Low, v.Seen.High)
	}
	if v.Exact {
		w.WriteString(" marks=exact")
	}
	if v.Window != nil {
		fmt.Fprintf(&w, " window=%d,%d,%d", v.Window.Base, v.Window.Bytes, v.Window.At)
	}
	if v.Snapshot != nil {
		v.Snapshot.write(&w)
	}
	if v.Kind.Terminates() && v.Block != nil {
		v.Block.writeEdges(&w)
	}
	if v.Pos != (Pos{}) {
		fmt.Fprintf(&w, " at=%v", v.Pos)
	}
	return w.String()
}

// literal shows an integer as a signed number, and anything else as its bits.
func (v *Value) literal() string {
	switch v.Type {
	case op.I32:
		return strconv.Itoa(int(int32(v.Imm)))
	case op.I64:
		return strconv.FormatInt(int64(v.Imm), 10)
	case op.V128:
		return fmt.Sprintf("%#x,%#x", v.Imm, v.ImmHigh)
	default:
		return fmt.Sprintf("%#x", v.Imm)
	}
}

func (s *Snapshot) write(w *strings.Builder) {
	fmt.Fprintf(w, " reason=%v", s.Reason)
	for _, frame := range s.Frames {
		fmt.Fprintf(w, " frame=%d:%d", frame.Func, frame.PC)
		for _, slot := range frame.Slots {
			fmt.Fprintf(w, ",%d", slot.Index)
		}
	}
}

func (b *Block) writeEdges(w *strings.Builder) {
	writeList(w, "to", b.Succs)
	writeList(w, "cases", b.Cases)
	if len(b.Succs) > 1 {
		odds := make([]string, len(b.Odds))
		for i, chance := range b.Odds {
			odds[i] = fmt.Sprintf("%.4g", chance)
		}
		writeList(w, "odds", odds)
	}
}
