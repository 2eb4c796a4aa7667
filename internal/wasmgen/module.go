// Package wasmgen makes valid, terminating Wasm programs from a seed, for tests that compare the tiers.
//
// The programs lean on what compilers get wrong: long blocks of independent arithmetic, more live values than
// registers, many arguments, accesses that straddle cache lines or share a set, paths first taken late in a
// loop, and the occasional trap.
package wasmgen

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/rawvm/rawvm/internal/op"
)

// A program exports its memory, in which it leaves its locals and globals, and a function Entry from an i32 to an i64.
const (
	Entry  = "run"
	Memory = "memory"
)

const pages = 4

type signature struct{ params, results []op.Type }

type generator struct {
	*rand.Rand
	// types is the value types in use, with the commoner ones repeated.
	types   []op.Type
	globals []op.Type
	funcs   []signature
	// traps says whether operations that may well trap are allowed.
	traps bool
}

// Module is the program for a seed.
func Module(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), types: []op.Type{op.I32, op.I32, op.I64, op.F32, op.F64}}
	if g.oneIn(3) {
		g.types = append(g.types, op.V128)
	}
	g.traps = g.oneIn(4)
	g.globals = g.someTypes(pick(g, 2, 6, 50))

	var bodies [][]byte
	for range 1 + g.IntN(4) {
		s := signature{g.someTypes(pick(g, 0, 2, 5, 70)), g.someTypes(pick(g, 0, 1, 1, 3, 45))}
		bodies = append(bodies, g.function(s, false))
		g.funcs = append(g.funcs, s)
	}
	entry := signature{[]op.Type{op.I32}, []op.Type{op.I64}}
	bodies = append(bodies, g.function(entry, true))
	g.funcs = append(g.funcs, entry)
	return g.encode(bodies)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) someTypes(n int) []op.Type {
	types := make([]op.Type, n)
	for i := range types {
		types[i] = pick(g, g.types...)
	}
	return types
}

// code is bytes in Wasm's binary format.
type code []byte

func (c *code) bytes(b ...byte) { *c = append(*c, b...) }
func (c *code) index(n int)     { *c = binary.AppendUvarint(*c, uint64(n)) }

func (c *code) signed(n int64) {
	for ; n < -64 || n > 63; n >>= 7 {
		c.bytes(byte(n) | 0x80)
	}
	c.bytes(byte(n) & 0x7f)
}

func (c *code) sized(contents []byte) {
	c.index(len(contents))
	c.bytes(contents...)
}

var typeCodes = [...]byte{op.I32: 0x7f, op.I64: 0x7e, op.F32: 0x7d, op.F64: 0x7c, op.V128: 0x7b}

func (c *code) typeList(types []op.Type) {
	c.index(len(types))
	for _, t := range types {
		c.bytes(typeCodes[t])
	}
}

func (c *code) section(id byte, count int, entry func(s *code, i int)) {
	var s code
	s.index(count)
	for i := range count {
		entry(&s, i)
	}
	c.bytes(id)
	c.sized(s)
}

// encode gives each function a type of its own, and the table element with its index.
func (g *generator) encode(bodies [][]byte) []byte {
	m, count := code("\x00asm\x01\x00\x00\x00"), len(g.funcs)
	m.section(1, count, func(s *code, i int) {
		s.bytes(0x60)
		s.typeList(g.funcs[i].params)
		s.typeList(g.funcs[i].results)
	})
	m.section(3, count, (*code).index)
	m.section(4, 1, func(s *code, _ int) { s.bytes(0x70, 0, byte(count)) })
	m.section(5, 1, func(s *code, _ int) { s.bytes(1, pages, 2*pages) })
	m.section(6, len(g.globals), func(s *code, i int) {
		s.bytes(typeCodes[g.globals[i]], 1)
		g.constant(s, g.globals[i])
		s.bytes(opEnd)
	})
	m.section(7, 2, func(s *code, i int) {
		s.sized([]byte([]string{Entry, Memory}[i]))
		s.bytes([][]byte{{0, byte(count - 1)}, {2, 0}}[i]...)
	})
	m.section(9, 1, func(s *code, _ int) {
		s.bytes(0, opI32Const, 0, opEnd, byte(count))
		for i := range count {
			s.index(i)
		}
	})
	m.section(10, count, func(s *code, i int) { s.sized(bodies[i]) })
	m.section(11, 1, func(s *code, _ int) {
		s.bytes(0, opI32Const, 0, opEnd)
		data := make([]byte, 1024)
		for i := range data {
			data[i] = byte(g.Uint32())
		}
		s.sized(data)
	})
	return m
}

func (g *generator) constant(c *code, t op.Type) {
	n := pick(g, 0, 1, -1, 7, 31, 255, 0xff00, 1<<31, int64(g.IntN(64)), int64(g.Uint64()), int64(g.Uint64()))
	switch t {
	case op.I32:
		c.bytes(opI32Const)
		c.signed(int64(int32(n)))
	case op.I64:
		c.bytes(opI64Const)
		c.signed(n)
	case op.F32:
		*c, _ = binary.Append(append(*c, opF32Const), binary.LittleEndian, float32(g.NormFloat64()))
	case op.F64:
		*c, _ = binary.Append(append(*c, opF64Const), binary.LittleEndian, g.NormFloat64())
	default:
		*c, _ = binary.Append(append(*c, prefixVector, opV128Const), binary.LittleEndian, [2]uint64{uint64(n), g.Uint64()})
	}
}
