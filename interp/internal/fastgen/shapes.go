package main

import "strings"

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
ip, fp = $vCaller.at.next(), unsafe.Pointer(&t.slots[$vCaller.base])
` + unwind
)

// evalVector reads every operand as a vector. The operation ignores what it does not take, and the stack has slots
// to spare.
const evalVector = "op.EvalVector(op.Op($cell.y>>8), *vectorSlot(fp, $cell.a), *vectorSlot(fp, $cell.b), *vectorSlot(fp, uint16($cell.x)), uint8($cell.y))"

// bulk leaves a long range to step, after which the thread looks for an interrupt.
func bulk(call string) string {
	return "require $c <= maxFastBulk && t.inst.Memories[0]." + call + " == trap.None\nt.inst.Marks.Range($a, $c)"
}

// atTarget is a template for the cell that a jump has just reached.
func atTarget(template string) string {
	return strings.NewReplacer("$cell", "ip", "$a", "*slot(fp, ip.a)").Replace(expandRequirements(template)) + "\n"
}

// branch is taken if the truth of its operand is the cell's b.
func branch(arrive string) string {
	return "if $ta == uint64($cell.b) {\n$cell.history().Record(1)\n" + take + arrive + unwind + "}\n$cell.history().Record(0)"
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
		{name: "memory.copy", constant: "codeMemoryCopy", template: bulk("Copy($a, $b, $c)")},
		{name: "memory.fill", constant: "codeMemoryFill", template: bulk("Fill($a, byte($b), $c)")},
		{name: "v128.const", constant: "codeVectorConst", template: "*vectorSlot(fp, $cell.dst) = t.running().code.Vectors[$cell.x]"},
		{name: "v128.move", constant: "codeVectorMove", template: "*vectorSlot(fp, $cell.dst) = *vectorSlot(fp, $cell.a)"},
		{name: "vector", constant: "codeVector", template: "*vectorSlot(fp, $cell.dst) = " + evalVector},
		{name: "vector.to_scalar", constant: "codeVectorToScalar", template: "*slot(fp, $cell.dst) = " + evalVector + ".Lo"},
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
