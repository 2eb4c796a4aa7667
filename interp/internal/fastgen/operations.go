package main

import (
	"fmt"
	"strings"

	"github.com/rawvm/rawvm/internal/op"
)

// alike maps an operation to a shape that does the same to zero-extended slots.
var alike = map[op.Op]string{
	op.I32And: "i64.and", op.I32Or: "i64.or", op.I32Xor: "i64.xor",
	op.I32Eq: "i64.eq", op.I32Ne: "i64.ne", op.I32Eqz: "i64.eqz", op.RefIsNull: "i64.eqz",
	op.I32LtU: "i64.lt_u", op.I32GtU: "i64.gt_u", op.I32LeU: "i64.le_u", op.I32GeU: "i64.ge_u",
	op.I64ExtendI32U: "i32.wrap_i64", op.I64Extend32S: "i64.extend_i32_s",
	op.I32ReinterpretF32: "move", op.F32ReinterpretI32: "move", op.I64ReinterpretF64: "move", op.F64ReinterpretI64: "move",
	op.F32Load: "i32.load", op.I64Load32U: "i32.load", op.F64Load: "i64.load",
	op.I64Load8U: "i32.load8_u", op.I64Load16U: "i32.load16_u",
	op.F32Store: "i32.store", op.I64Store32: "i32.store", op.F64Store: "i64.store",
	op.I64Store8: "i32.store8", op.I64Store16: "i32.store16",
}

func representative(o op.Op) string {
	if name, ok := alike[o]; ok {
		return name
	}
	return o.String()
}

// operators gives the float operations whose handlers use Go's operator and decline a NaN, whose bits are all that
// package op adds to it. Inlining the choice of those bits costs each operation two taken branches, and moves
// between the integer and float registers.
var operators = map[op.Op]string{
	op.F32Add: "+", op.F32Sub: "-", op.F32Mul: "*", op.F32Div: "/",
	op.F64Add: "+", op.F64Sub: "-", op.F64Mul: "*", op.F64Div: "/",
}

// swapped gives an operation itself if its handler commutes, and "less" for "greater".
func swapped(o op.Op) (op.Op, bool) {
	if operators[o] == "+" || operators[o] == "*" {
		return o, true
	}
	other, ok := op.Swapped(o)
	return other, ok && !o.Has(op.Vectors) && (other == o || strings.Contains(o.String(), ".g"))
}

// allShapes adds a shape for each operation that needs its own, and numbers them all. Code 0 is the slow one.
func allShapes() []*shape {
	shapes := fixedShapes()
	for o := op.Invalid + 1; o < op.Count; o++ {
		if o.Has(op.Vectors) && !o.Has(op.Loads|op.Stores) || alike[o] != "" {
			continue
		}
		add := func(suffix, template string, r result) {
			shapes = append(shapes, &shape{name: o.String() + suffix, template: template, result: r})
		}
		switch other, swaps := swapped(o); {
		case o.Has(op.Loads | op.Stores):
			template, r := access(o)
			add("", template, r)
			continue
		case !swaps || other == o:
			template, r := compute(o, "$b")
			add("", template, r)
		}
		if len(o.Info().Args) == 2 && o != op.I32Sub && o != op.I64Sub {
			template, r := compute(o, "$cell.imm()")
			add(immediate, template, r)
		}
	}
	for i, s := range shapes {
		s.code = i + 1
	}
	return shapes
}

func compute(o op.Op, second string) (string, result) {
	info, args := o.Info(), "$a"
	if len(info.Args) == 2 {
		args += ", " + second
	}
	if o.Has(op.Traps) {
		return fmt.Sprintf("$v, $vTrap := op.Eval%s(%s)\nrequire $vTrap == trap.None", o.GoName(), args), bitsResult
	}
	if operator := operators[o]; operator != "" {
		return arithmetic(info.Result, operator, second)
	}
	template := fmt.Sprintf("$v := op.Eval%s(%s)", o.GoName(), args)
	if o.Has(op.Compares) {
		return template, truthResult
	}
	return template, bitsResult
}

// arithmetic converts its result, which forbids Go to fuse the operation with the next. It tests for a NaN with
// >=, which is one branch where == is two.
func arithmetic(typ op.Type, operator, second string) (string, result) {
	if typ == op.F32 {
		return fmt.Sprintf("$vFloat := float32(math.Float32frombits(uint32($a)) %s math.Float32frombits(uint32(%s)))", operator, second) +
			"\nrequire $vFloat >= $vFloat\n$v := uint64(math.Float32bits($vFloat))", bitsResult
	}
	float := "$fb"
	if second != "$b" {
		float = "math.Float64frombits(" + second + ")"
	}
	return "$v := float64($fa " + operator + " " + float + ")\nrequire $v >= $v", floatResult
}

func access(o op.Op) (string, result) {
	const mark = "\nt.inst.Marks.Store($vAddr)"
	width := int(o.Info().Width)
	check := fmt.Sprintf("$vAddr := $a + uint64($cell.x)\nrequire $vAddr+%d <= size\n", width)
	switch {
	case o == op.V128Load:
		return check + "*vectorSlot(fp, $cell.dst) = op.Vector{Lo: " + load(8, "$vAddr") + ", Hi: " + load(8, "$vAddr+8") + "}", noResult
	case o == op.V128Store:
		return check + store(8, "$vAddr", "vectorSlot(fp, $cell.b).Lo") + "\n" + store(8, "$vAddr+8", "vectorSlot(fp, $cell.b).Hi") + mark, noResult
	case o.Has(op.Stores):
		return check + store(width, "$vAddr", "$b") + mark, noResult
	}
	value := load(width, "$vAddr")
	if ones := ^uint64(0) >> (64 - 8*width); op.Extend(o, ones) != ones {
		value = fmt.Sprintf("op.Extend(op.%s, %s)", o.GoName(), value)
	}
	return check + "$v := " + value, bitsResult
}

func load(width int, address string) string {
	if width == 1 {
		return fmt.Sprintf("uint64(*(*byte)(unsafe.Add(mem, %s)))", address)
	}
	return fmt.Sprintf("uint64(binary.LittleEndian.Uint%d((*[%d]byte)(unsafe.Add(mem, %s))[:]))", 8*width, width, address)
}

func store(width int, address, value string) string {
	if width == 1 {
		return fmt.Sprintf("*(*byte)(unsafe.Add(mem, %s)) = byte(%s)", address, value)
	}
	return fmt.Sprintf("binary.LittleEndian.PutUint%d((*[%d]byte)(unsafe.Add(mem, %s))[:], uint%[1]d(%[4]s))", 8*width, width, address, value)
}
