package bytecode

import (
	"fmt"

	"github.com/rawvm/rawvm/internal/op"
)

// An opcode is a byte, or a prefix shifted above the number that follows it.
const (
	prefixMisc   = 0xfc
	prefixVector = 0xfd
	prefixShift  = 16
)

// The opcodes that are not value operations, which package op lists.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMemoryInit   = 0xfc0008
	opDataDrop     = 0xfc0009
	opMemoryCopy   = 0xfc000a
	opMemoryFill   = 0xfc000b
	opTableInit    = 0xfc000c
	opElemDrop     = 0xfc000d
	opTableCopy    = 0xfc000e
	opTableGrow    = 0xfc000f
	opTableSize    = 0xfc0010
	opTableFill    = 0xfc0011
	opV128Const    = 0xfd000c
)

// opcodeNames has the opcodes that an error may name.
var opcodeNames = map[uint32]string{
	opBlock:        "block",
	opLoop:         "loop",
	opIf:           "if",
	opElse:         "else",
	opEnd:          "end",
	opBr:           "br",
	opBrIf:         "br_if",
	opBrTable:      "br_table",
	opReturn:       "return",
	opCall:         "call",
	opCallIndirect: "call_indirect",
	opDrop:         "drop",
	opSelect:       "select",
	opSelectTyped:  "select",
	opLocalSet:     "local.set",
	opLocalTee:     "local.tee",
	opGlobalSet:    "global.set",
	opTableGet:     "table.get",
	opTableSet:     "table.set",
	opMemorySize:   "memory.size",
	opMemoryGrow:   "memory.grow",
	opMemoryInit:   "memory.init",
	opDataDrop:     "data.drop",
	opMemoryCopy:   "memory.copy",
	opMemoryFill:   "memory.fill",
	opTableInit:    "table.init",
	opTableCopy:    "table.copy",
	opTableGrow:    "table.grow",
	opTableFill:    "table.fill",
}

func opcodeName(code uint32) string {
	if o, ok := op.ByCode(code); ok {
		return o.String()
	}
	if access, ok := vectorAccesses[code]; ok {
		return access.name
	}
	if name, ok := opcodeNames[code]; ok {
		return name
	}
	if prefix := code >> prefixShift; prefix != 0 {
		return fmt.Sprintf("%#02x %d", prefix, uint16(code))
	}
	return fmt.Sprintf("%#02x", code)
}
