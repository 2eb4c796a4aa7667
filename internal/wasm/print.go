package wasm

import (
	"fmt"
	"strconv"
	"strings"
)

var kindNames = [...]string{
	0: "unknown", KindI32: "i32", KindI64: "i64", KindF32: "f32", KindF64: "f64", KindV128: "v128", KindI8: "i8", KindI16: "i16",
}

// heapNames gives each abstract heap type's name, and the short name of a nullable reference to it.
var heapNames = map[HeapType]struct{ heap, nullable string }{
	HeapNoExn:    {"noexn", "nullexnref"},
	HeapNoFunc:   {"nofunc", "nullfuncref"},
	HeapNoExtern: {"noextern", "nullexternref"},
	HeapNone:     {"none", "nullref"},
	HeapFunc:     {"func", "funcref"},
	HeapExtern:   {"extern", "externref"},
	HeapAny:      {"any", "anyref"},
	HeapEq:       {"eq", "eqref"},
	HeapI31:      {"i31", "i31ref"},
	HeapStruct:   {"struct", "structref"},
	HeapArray:    {"array", "arrayref"},
	HeapExn:      {"exn", "exnref"},
}

func (h HeapType) String() string {
	if h.isAbstract() {
		return heapNames[h].heap
	}
	return strconv.Itoa(int(h))
}

// String is the type in the text format.
func (t ValType) String() string {
	switch {
	case t.Kind != KindRef:
		return kindNames[t.Kind]
	case !t.Nullable:
		return fmt.Sprintf("(ref %v)", t.Heap)
	case t.Heap.isAbstract():
		return heapNames[t.Heap].nullable
	}
	return fmt.Sprintf("(ref null %v)", t.Heap)
}

// TypeList prints types as "(i32, f64)".
func TypeList(types []ValType) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// String prints the signature as "(i32, i32) -> (i64)".
func (t FuncType) String() string { return TypeList(t.Params) + " -> " + TypeList(t.Results) }

// String prints the limits as "1..10", or as "1.." without a maximum.
func (l Limits) String() string {
	if l.HasMax {
		return fmt.Sprintf("%d..%d", l.Min, l.Max)
	}
	return fmt.Sprintf("%d..", l.Min)
}

func (t TableType) String() string { return fmt.Sprintf("%v %v", t.Limits, t.Elem) }

func (t GlobalType) String() string {
	if t.Mutable {
		return fmt.Sprintf("(mut %v)", t.Type)
	}
	return t.Type.String()
}

var externNames = [...]string{
	ExternFunc: "function", ExternTable: "table", ExternMemory: "memory", ExternGlobal: "global", ExternTag: "tag",
}

func (k ExternKind) String() string { return externNames[k] }

// FuncName is what to call a function: its Name, or else "func[7]". It may hold any character, so pass it
// through Escape on its way to a terminal.
func (m *Module) FuncName(fn uint32) string {
	if name := m.Funcs[fn].Name; name != "" {
		return name
	}
	return "func[" + strconv.FormatUint(uint64(fn), 10) + "]"
}

// Escape makes text from a module safe to show: it writes each character that does not print, such as a
// newline or the start of a terminal's control sequence, as Go would in a string literal.
func Escape(text string) string {
	var b strings.Builder
	for _, c := range text {
		if strconv.IsPrint(c) {
			b.WriteRune(c)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return b.String()
}
