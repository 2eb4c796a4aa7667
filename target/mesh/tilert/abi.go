package tilert

import (
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/target/mesh"
)

// Why the lead tile halts.
const (
	HaltReturn = iota
	HaltCall
	HaltRequest
	HaltLeave
	HaltAbandoned
	HaltGrowStack
	HaltGrowFar
	HaltRecall
	HaltStartTrial // with the cycles in T[0], where it wants the verdict
	HaltEndTrial
	HaltBounds // an access out of bounds, made before RL, or else by the routine called before RA
	// HaltTrap plus a trap.Kind is that trap.
	HaltTrap
)

// Registers names the highest registers of each file, which the runtime reserves. A call preserves only SP.
type Registers struct {
	SP mesh.Reg
	// RA is the return address of a function, RL of a runtime routine, and TL of one that those call.
	RA, RL, TL mesh.Reg
	// T may change in any routine, and so may the predicate mesh.P0.
	T [6]mesh.Reg
	// The register allocator's scratch registers. Everything below them is free, but for mesh.P0.
	Scratch, VectorScratch, PredicateScratch mesh.Reg
}

func newRegisters(m *mesh.Machine) Registers {
	top := mesh.R0 + mesh.Reg(m.IntRegs-1)
	return Registers{
		SP: top, RA: top - 1, RL: top - 2, TL: top - 3,
		T:                [6]mesh.Reg{top - 9, top - 8, top - 7, top - 6, top - 5, top - 4},
		Scratch:          top - 10,
		VectorScratch:    mesh.V0 + mesh.Reg(m.VectorRegs-1),
		PredicateScratch: mesh.P0 + mesh.Reg(m.Predicates-1),
	}
}

// Place is where an argument or result is passed: in Reg, or if there is none at a DRAM address.
type Place struct {
	Reg     mesh.Reg
	Address uint64
}

// OverflowBytes is the room at the start of FarSegment for values that do not fit in registers.
const OverflowBytes = 64 << 10

// MaxPassed is the most values that can be passed at once.
const MaxPassed = OverflowBytes / 16

// Convention hands out the places of one call's arguments, or of its results, in order.
type Convention struct {
	word, wordsEnd, vector, vectorsEnd mesh.Reg
	overflow                           uint64
}

// Convention starts a list of values. They take up to two thirds of each register file.
func (r *Registers) Convention() Convention {
	return Convention{
		word: mesh.R0, wordsEnd: mesh.R0 + (r.Scratch-mesh.R0)/3*2,
		vector: mesh.V0, vectorsEnd: mesh.V0 + (r.VectorScratch-mesh.V0)/3*2,
		overflow: FarSegment.Base(),
	}
}

// MaxForkedVectors is how many vectors the calling convention has registers for on every machine.
const MaxForkedVectors = 2

// MaxForked is the most operands or results that a fork can have, since they must all be in registers.
func MaxForked(m *mesh.Machine) int {
	r := newRegisters(m)
	return int(r.Convention().wordsEnd-mesh.R0) - 1
}

// Next is the place of the next value.
func (c *Convention) Next(t op.Type) Place {
	next, end := &c.word, c.wordsEnd
	if t == op.V128 {
		next, end = &c.vector, c.vectorsEnd
	}
	if *next < end {
		*next++
		return Place{Reg: *next - 1}
	}
	c.overflow += 16
	return Place{Address: c.overflow - 16}
}
