package main

import (
	"fmt"

	"strings"

	"github.com/rawvm/rawvm/internal/op"
)

// shape is a kind of instruction. In its template,
//
//	$cell       is its cell
//	$a, $b, $c  are its operands; $fa is operand a as an f64, and $ta is 0 if that is zero, else 1
//	$v          names its result, and followed by letters any other variable of its own
//	require C   leaves the instruction to step unless C holds
type shape struct {
	name, constant, template string
	result                   result
	// leaves says that the template sets ip itself.
	leaves bool
	code   int
}

// result is what a template leaves in $v.
type result uint8

const (
	noResult    result = iota
	bitsResult         // a slot's bits
	truthResult        // bits that are 0 or 1
	floatResult        // a float64
)

// immediate ends the name of an operation whose second operand is a constant.
const immediate = "#"

const (
	// A handler ends by calling the next, or by returning to runFast.
	chain  = "return ip.handler()(ip, fp, deadline, mem, size, t)\n"
	unwind = "return ip, fp, deadline\n"

	next = "ip = (*cell)(unsafe.Add(unsafe.Pointer(ip), cellBytes))\n"
	move = "ip, deadline = (*cell)(unsafe.Add(unsafe.Pointer($cell), $vFar+int(cellBytes))), deadline+uintptr($vFar)\n"
	take = "$vFar := int(int32($cell.x))\n" + move

	inTime = "require uintptr(unsafe.Pointer($cell)) < deadline\n"
	header = "$vTrips := $cell.word($cell.y)\nrequire *$vTrips < *$cell.word($cell.x)\n" + inTime + "*$vTrips++"

	choose = `$vEntry := uint32(min($a, uint64($cell.b))) * slotBytes
*$cell.word($cell.y + $vEntry)++
$vFar = int(int32(*$cell.word($cell.x + $vEntry)))
` + move

	admit = inTime + `$vCallee, $vDepth, $vFrames := t.funcs[$v], t.depth, t.frames
require $vCallee != nil && $vCallee.profile.Calls < $vCallee.fastCalls && uint($vDepth) < uint(len($vFrames))
$vCaller := &$vFrames[$vDepth-1]
$vBase := int($vCaller.base) + int($cell.a)
require $vBase+$vCallee.frameSlots+clearStride <= len(t.slots)
`
	enter = `$vFrames[$vDepth].fn, $vFrames[$vDepth].base, t.depth = uint32($v), uint32($vBase), $vDepth+1
$vCaller.at = $cell
$vCallee.profile.Calls++
fp = unsafe.Pointer(slot(fp, $cell.a))
$vCallee.clearLocals(fp)
deadline -= uintptr(unsafe.Pointer($cell)) + cellBytes
ip = unsafe.SliceData($vCallee.cells)
deadline += uintptr(unsafe.Pointer(ip))
` + unwind

	leave = inTime + `require t.depth-1 > t.floor
*(*uint64)(fp) = $a
t.depth--
$vCaller := &t.frames[t.depth-1]
deadline += uintptr(unsafe.Pointer($vCaller.at)) - uintptr(unsafe.Pointer($cell))
ip, fp = $vCaller.at.plus(1), unsafe.Pointer(&t.slots[$vCaller.base])
` + unwind
)

// atTarget is a template for the cell that a jump has just reached.
func atTarget(template string) string {
	return strings.NewReplacer("$cell", "ip", "$a", "*slot(fp, ip.a)").Replace(expandRequirements(template)) + "\n"
}

// branch is taken if the truth of its operand is the cell's b.
func branch(arrive string) string {
	return "if $ta == uint64($cell.b) {\n$cell.history($cell.y).Record(1)\n" + take + arrive + unwind + "}\n$cell.history($cell.y).Record(0)"
}

// fixedShapes are those that are not operations. A backward jump also does the work of its loop's header, and
// jump.dispatch that of a Switch after it as well.
func fixedShapes() []*shape {
	return []*shape{
		{name: "const", constant: "codeConst", template: "$v := $cell.imm()", result: bitsResult},
		{name: "move", constant: "codeMove", template: "$v := $a", result: bitsResult},
		{name: "select", constant: "codeSelect", template: "$v, $vElse := $a, $b\nif $c == 0 {\n$v = $vElse\n}", result: bitsResult},
		{name: "global.get", constant: "codeGlobalGet", template: "$v := t.inst.Globals[$cell.x]", result: bitsResult},
		{name: "global.set", constant: "codeGlobalSet", template: "t.inst.Globals[$cell.x] = $a"},
		{name: "loop", constant: "codeLoop", template: header},
		{name: "branch", constant: "codeBranch", template: branch("")},
		{name: "branch.back", constant: "codeBranchBack", template: branch(atTarget(header) + next)},
		{name: "jump", constant: "codeJump", leaves: true, template: take + unwind},
		{name: "jump.back", constant: "codeJumpBack", leaves: true, template: take + atTarget(header) + next + unwind},
		{name: "jump.dispatch", constant: "codeJumpDispatch", leaves: true,
			template: take + atTarget(header) + next + atTarget(choose) + unwind},
		{name: "switch", constant: "codeSwitch", leaves: true, template: "var $vFar int\n" + choose + unwind},
		{name: "call", constant: "codeCall", leaves: true, template: "$v := $cell.x\n" + admit + enter},
		{name: "call.indirect", constant: "codeCallIndirect", leaves: true,
			template: "$v := t.element(uint32($cell.dst), $cell.x, $b)\nrequire $v < 1<<state.FuncIndexBits\n" +
				admit + "$cell.callees().Record(uint32($v))\n" + enter},
		{name: "return", constant: "codeReturn", leaves: true, template: leave},
	}
}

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

func allShapes() []*shape {
	shapes := fixedShapes()
	for o := op.Invalid + 1; o < op.Count; o++ {
		if o.Has(op.Vectors) || alike[o] != "" {
			continue
		}
		add := func(suffix, template string, r result) {
			shapes = append(shapes, &shape{name: o.String() + suffix, template: template, result: r})
		}
		switch other, swaps := swapped(o); {
		case o.Has(op.Loads):
			add("", access(o), bitsResult)
			continue
		case o.Has(op.Stores):
			add("", access(o), noResult)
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

func access(o op.Op) string {
	width := int(o.Info().Width)
	check := fmt.Sprintf("$vAddr := $a + uint64($cell.x)\nrequire $vAddr+%d <= size\n", width)
	bytes := fmt.Sprintf("(*[%d]byte)(unsafe.Add(mem, $vAddr))", width)
	load, store := fmt.Sprintf("binary.LittleEndian.Uint%d(%s[:])", 8*width, bytes), fmt.Sprintf("binary.LittleEndian.PutUint%d(%s[:], uint%[1]d($b))", 8*width, bytes)
	if width == 1 {
		load, store = bytes+"[0]", bytes+"[0] = byte($b)"
	}
	if o.Has(op.Stores) {
		return check + store + "\nt.inst.Marks.Store($vAddr)"
	}
	if ones := ^uint64(0) >> (64 - 8*width); op.Extend(o, ones) != ones {
		load = fmt.Sprintf("op.Extend(op.%s, uint64(%s))", o.GoName(), load)
	} else {
		load = "uint64(" + load + ")"
	}
	return check + "$v := " + load
}
