package engine

import (
	"encoding/binary"

	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/internal/wasm"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/codegen"
)

type signature struct{ params, results []op.Type }

func (e *Engine) signature(fn uint32) *signature {
	module := e.instance.Module
	known := &e.signatures[module.Funcs[fn].Type]
	if *known == nil {
		*known = &signature{wasm.Reprs(module.Signature(fn).Params), wasm.Reprs(module.Signature(fn).Results)}
	}
	return *known
}

// pass puts values where the calling convention wants them.
func (e *Engine) pass(types []op.Type, slots []uint64) {
	convention := e.rt.Convention()
	for _, t := range types {
		value := slots[:t.Slots()]
		slots = slots[t.Slots():]
		switch place := convention.Next(t); {
		case place.Reg == mesh.NoReg:
			copy(e.dram.at(place.Address), bytesOf(value))
			e.instance.Marks.Store(place.Address)
		case t == op.V128:
			e.machine.SetVector(lead, place.Reg, op.Vector{Lo: value[0], Hi: value[1]})
		default:
			e.machine.SetReg(lead, place.Reg, value[0])
		}
	}
}

// collect reads the values that compiled code passed into the exit record.
func (e *Engine) collect(types []op.Type) {
	convention := e.rt.Convention()
	for _, t := range types {
		if place := convention.Next(t); place.Reg != mesh.NoReg {
			e.appendValue(t, e.register(place.Reg, t))
		} else {
			e.appendValue(t, valueAt(e.dram.at(place.Address), t))
		}
	}
}

func (e *Engine) appendValue(t op.Type, value op.Vector) {
	e.exit.Values = append(e.exit.Values, value.Lo)
	if t == op.V128 {
		e.exit.Values = append(e.exit.Values, value.Hi)
	}
}

// locate reads a value of the frame at f.
func (e *Engine) locate(l *codegen.Location, f *frames) op.Vector {
	switch l.Where {
	case codegen.InRegister:
		return e.register(l.Reg, l.Type)
	case codegen.InFrame:
		return valueAt(e.stackAt(f.sp+uint64(l.Offset)), l.Type)
	case codegen.InFarFrame:
		return valueAt(e.dram.at(f.farTop+uint64(l.Offset)), l.Type)
	default:
		return l.Constant
	}
}

func (e *Engine) register(r mesh.Reg, t op.Type) op.Vector {
	if t == op.V128 {
		return e.machine.Vector(lead, r)
	}
	return op.Vector{Lo: e.machine.Reg(lead, r)}
}

func valueAt(bytes []byte, t op.Type) op.Vector {
	value := op.Vector{Lo: binary.LittleEndian.Uint64(bytes)}
	if t == op.V128 {
		value.Hi = binary.LittleEndian.Uint64(bytes[8:])
	}
	return value
}
