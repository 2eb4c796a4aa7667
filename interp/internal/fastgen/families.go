package main

// A family is patterns in the notation of a shell's braces. Semicolons part the shapes, and "a1" says that
// operand a is the result of the part 1 before. A pattern without such a link fits whatever the operands are, but
// is slower if they do depend on each other. The shapes of i64 also stand for the i32 and float operations that are
// alike on slots, and the nearer result is operand a of an operation that commutes.
//
// A dispatch costs about as much as three simple parts, so the families cover the idioms of LLVM and of Go's
// compiler broadly, rather than a few long sequences exactly.

const (
	sum = "{i32.add,i32.add#}"
	// address is how compilers for 32-bit pointers compute one: base, index and displacement.
	address = "{" + sum + ",i32.shl#; " + sum + " a1,i32.add; i32.add# a1}"
	// wideAddress is how compilers for 64-bit pointers do.
	wideAddress = "{,i64.load; ,i64.add; ,i32.wrap_i64; i64.add# a1; }i32.wrap_i64 a1"

	loads  = "{i64.load,i32.load,i32.load8_u}"
	stores = "{i64.store,i32.store,i32.store8}"

	float = "{f64.add,f64.sub,f64.mul}"
	// floatOn applies an operation to the result before.
	floatOn = "{f64.add a1,f64.mul a1,f64.sub a1,f64.sub b1}"
	// accumulate adds the product before to something, or takes it away.
	accumulate = "{f64.add a1,f64.sub b1}"

	compareSlots = "{i64.{eq,ne,lt_u,le_u,lt_s,le_s},i32.{lt_s,le_s}}"
	compareImm   = "{i64.{eq,ne,lt_u,le_u,gt_u,ge_u,lt_s,le_s,gt_s,ge_s}#,i32.{lt_s,le_s,gt_s,ge_s}#,i64.eqz}"
	// testOn is the commonest tests of the result before.
	testOn = "{i64.{eq,ne,lt_u,eq#,ne#,eqz} a1; ,}branch a1"
	// again ends a counted loop.
	again = "{i64.{ne,ne#,lt_u} a1; ,i32.lt_s a1; ,}branch.back a1"
	// wideTest is a branch on a comparison that was widened to 64 bits.
	wideTest = "i32.wrap_i64 a1; {i64.eqz a1; ,}branch a1"
	// goTo is a jump in a function that dispatches on a block's number.
	goTo = "const; jump.dispatch"

	shift = "{i32.shl#,i32.shr_u#,i32.shr_s#,i32.rotl#,i64.and#}"
	mix   = "{i32.add,i64.and,i64.or,i64.xor}"
	// simple is what stands between other things: copies, constants and bumped pointers.
	simple = "{move,const,i32.add,i32.add#}"
)

var families = []string{
	// Tests and branches.
	"{" + compareSlots + "," + compareImm + ",f64.{lt,le,lt#,gt#}}; branch a1",
	"{i32.load,i32.load8_u,i64.load,i64.and#}; " + testOn,
	sum + "; {i32.load,i32.load8_u} a1; {i64.{eq,ne} a1; ,}branch a1",
	"{,i64.eqz; ,i32.load8_u; }" + wideTest,
	"i32.wrap_i64; i64.load a1; {i64.eqz,i64.le_s,i64.le_u} a1; branch a1",
	"{i32.load; i64.le_u b1,i32.add#; i64.le_u b1,{,i64.add#; }i64.and# a1; i64.le_u# a1,i64.add#; i64.lt_s a1}; branch a1",
	"{i64.{eq,lt_u},i32.{lt_s,gt_s#,lt_s#},f64.lt}; select c1",
	"{const; select{, a1, b1},{i32.load8_u,i32.load}; switch a1}",

	// The ends and starts of loops.
	"{i64.{ne,lt_u,ne#,lt_u#,gt_u#},i32.{lt_s,le_s,gt_s#},{," + sum + "; }{i32.load,i32.load8_u} a1}; branch.back a1",
	"{,i32.add#; ,i32.add#; i32.add#; }i32.add#; " + again,
	"{,move; ,const; }" + simple + "; loop",
	"{" + simple + ",i32.add#; i32.add#,i64.store,i32.store}; {jump,jump.back}",

	// Addresses and accesses.
	"{" + address + ",const}; " + loads + " a1",
	sum + "; {v128.load,v128.store} a1",
	"{i32.add,i32.add#,i64.store}; " + sum + "; " + loads + " a1",
	wideAddress + "; {" + loads + ",i32.load16_u,i64.load32_s," + stores + "} a1",
	"{const,i64.add#,global.get,i64.shl#; i64.add a1}; i32.wrap_i64 a1; " + loads + " a1",
	sum + "; " + stores + " {a1,b1}",
	"{const,i64.load,i32.load,i64.add,i64.add#}; {i64.store,i32.store} b1",
	"{const,i32.load8_u}; i32.store8 b1",
	"{,i32.wrap_i64; i64.add# a1; }i32.wrap_i64 a1; {i64.load; i64.store,const; i64.store,const; i32.store8} a2 b1",
	"{i64.load,i32.load,i64.store,i32.store}; {i64.load,i32.load,i64.store,i32.store,move," + sum + "}",
	"{i32.store8; i32.add#,i64.store; i32.add#; i32.add#,i64.load; i64.store b1; i64.load; i64.store b1}",
	"{i32.load,i32.load8_u}; {i32.add#,i32.shl#,i64.and#," + mix + "} a1",
	"{" + address + ",i64.and#; i32.add# a1,i32.shr_u#; i64.and# a1; i32.add# a1}; {i32.load,i32.load8_u} a1; {i32.add,i64.xor} a1",
	"{,i32.shr_u#; }i64.and# a1; i32.add# a1; i32.load a1",

	// Float expressions.
	"{," + address + "; }i64.load a1; " + floatOn,
	"{," + sum + "; }i64.load a1; {f64.mul a1; " + accumulate + ",f64.div a1," + accumulate + "; i64.store b1}",
	"{," + sum + "; }i64.load a1; " + sum + "; i64.load a1{,; f64.add a1 b3,; f64.sub a3 b1,; f64.mul a1 b3{,; " + accumulate + "}}",
	"{," + sum + "; }i64.load a1; i64.load; {f64.add a1 b2,f64.sub a2 b1,f64.mul a1 b2{,; " + accumulate + "}}",
	"{" + float + ",f64.mul#}; {" + floatOn + ",f64.mul# a1," + float + ",i64.load}",
	float + "; " + floatOn + "; {f64.mul a1,f64.add a1,i64.store b1}",
	"f64.mul; " + accumulate + "; f64.mul{, a1}{,; " + accumulate + "}",
	"f64.mul; f64.mul; {f64.add a1 b2,f64.sub a2 b1,f64.mul}",
	"{" + float + ",f64.mul#,f64.div}; i64.store b1{,; i32.add#}",
	"{const; {f64.sub,f64.div} a1,f64.sub; f64.abs a1,f64.add#; f64.mul a1}",
	"{f32.mul; {f32.add a1,f32.sub b1},i32.load; {f32.add,f32.mul} a1,{f32.add,f32.mul}; i32.store b1}",

	// Integer expressions.
	shift + "; {" + mix + ",i32.add#,i64.and#,i32.shl#} a1",
	"{" + mix + ",i32.sub,i32.add#}; {i32.add,i32.add#,i64.xor,i64.and#,i32.shl#,i32.rotl#} a1",
	"{i32.mul,i32.mul#}; " + sum + " a1",
	"{" + simple + ",i32.shl#,i32.shr_u#,i64.and#,i64.xor}; {" + simple + ",i32.shr_u#,i64.and#}",
	"{i32.add#; i32.add#; i32.add#{,; i32.add#},move; move; move}",
	"{i64.load,i64.add,i64.add#,i64.shl#,i64.and#}; {i64.add,i64.add#,i64.shr_u#,i64.and#} a1",
	"{i32.wrap_i64; i64.add# a1{,; i32.wrap_i64 a1},i64.{load,eqz}; i32.wrap_i64 a1,i32.wrap_i64; {i32.wrap_i64,const}}",
	"{i64.sub; i64.shr_s# a1,const; i64.sub a1{,; i64.shr_s# a1},i64.shr_s#; i64.and a1}",

	// Calls, and the stack pointer in a global.
	"{move,const,i32.add#}; {call,call.indirect}",
	"{const,i32.add,i32.sub}; return a1",
	"{,global.get; }i32.add# a1; global.set a1",
	"i32.add#; global.set a1; {return,const; return a1,i64.load,const; i64.store b1; const; call}",
	"global.get; {branch,switch,loop; switch,i32.wrap_i64 a1; i32.load a1; i64.le_u b1; branch a1}",

	// Functions that dispatch on a block's number.
	"{,move; ,const; }" + goTo,
	"{i64.{eq,eq#,ne#,lt_u,le_u#,ge_u#,lt_s,le_s,eqz}; branch a1,{,i64.eqz; }" + wideTest + "}; " + goTo,
}
