package loader

import "github.com/rawvm/rawvm/internal/wasm"

// The forms in the type section.
const (
	formFunc     = 0x60
	formStruct   = 0x5f
	formArray    = 0x5e
	formSub      = 0x50
	formSubFinal = 0x4f
	formGroup    = 0x4e
)

func (d *decoder) readTypes() {
	m := d.module
	canonical := map[string]uint32{}
	readEntries(d, &m.Types, "types", wasm.MaxTypes, func() wasm.Type {
		index := uint32(len(m.Types))
		signature := d.funcType()
		key := signature.String()
		if _, seen := canonical[key]; !seen {
			canonical[key] = index
		}
		return wasm.Type{Form: wasm.FormFunc, Func: signature, Final: true, Group: index, Canonical: canonical[key]}
	})
}

func (d *decoder) funcType() (t wasm.FuncType) {
	switch form := d.Byte(); form {
	case formFunc:
		readEntries(d, &t.Params, "parameters", wasm.MaxParams, d.ValType)
		readEntries(d, &t.Results, "results", wasm.MaxParams, d.ValType)
	case formStruct, formArray, formSub, formSubFinal, formGroup:
		d.Need(wasm.GC)
	default:
		d.Failf(wasm.Malformed, "malformed type form %#02x", form)
	}
	return t
}

func (d *decoder) externKind() wasm.ExternKind {
	kind := wasm.ExternKind(d.Byte())
	if kind == wasm.ExternTag {
		d.Need(wasm.Exceptions)
	} else if kind > wasm.ExternTag {
		d.Failf(wasm.Malformed, "malformed import or export kind %d", byte(kind))
	}
	return kind
}

// spaceSize is the number of entries so far in an index space.
func (d *decoder) spaceSize(kind wasm.ExternKind) int {
	switch kind {
	case wasm.ExternFunc:
		return len(d.module.Funcs)
	case wasm.ExternTable:
		return len(d.module.Tables)
	case wasm.ExternMemory:
		return len(d.module.Memories)
	case wasm.ExternGlobal:
		return len(d.module.Globals)
	default:
		return 0
	}
}

func (d *decoder) readImports() {
	m := d.module
	readEntries(d, &m.Imports, "imports", wasm.MaxImports, func() wasm.Import {
		entry := wasm.Import{Module: d.Name(), Name: d.Name(), Kind: d.externKind()}
		entry.Index = uint32(d.spaceSize(entry.Kind))
		switch entry.Kind {
		case wasm.ExternFunc:
			m.Funcs = append(m.Funcs, d.function())
		case wasm.ExternTable:
			m.Tables = append(m.Tables, d.table())
		case wasm.ExternMemory:
			m.Memories = append(m.Memories, d.memory())
		case wasm.ExternGlobal:
			m.Globals = append(m.Globals, d.global())
		}
		return entry
	})
	m.ImportedFuncs, m.ImportedTables = uint32(len(m.Funcs)), uint32(len(m.Tables))
	m.ImportedMemories, m.ImportedGlobals = uint32(len(m.Memories)), uint32(len(m.Globals))
}

func (d *decoder) readFunctions() {
	readEntries(d, &d.module.Funcs, "functions", wasm.MaxFuncs, d.function)
}

func (d *decoder) function() wasm.Func {
	index, _ := d.index("type", len(d.module.Types))
	return wasm.Func{Type: index}
}

func (d *decoder) readTables() {
	const withInitializer = 0x40
	readEntries(d, &d.module.Tables, "tables", wasm.MaxTables, func() wasm.Table {
		if d.Peek() == withInitializer {
			d.Need(wasm.TypedReferences)
		}
		return d.table()
	})
}

func (d *decoder) table() wasm.Table {
	return wasm.Table{TableType: wasm.TableType{Elem: d.RefType(), Limits: d.limits()}}
}

func (d *decoder) readMemories() {
	readEntries(d, &d.module.Memories, "memories", wasm.MaxMemories, d.memory)
}

func (d *decoder) memory() wasm.Limits {
	if len(d.module.Memories) > 0 {
		d.Need(wasm.MultiMemory)
	}
	l := d.limits()
	if max(l.Min, l.Max) > wasm.MaxPages {
		d.Failf(wasm.Invalid, "memory size must be at most %d pages (4GiB)", wasm.MaxPages)
	}
	return l
}

func (d *decoder) limits() wasm.Limits {
	const (
		hasMax = 1 << iota
		shared
		is64
		hasPageSize
		unknown
	)
	flags := d.Byte()
	switch {
	case flags >= unknown:
		d.Failf(wasm.Malformed, "malformed limits flags %#02x", flags)
	case flags&shared != 0:
		d.Need(wasm.Threads)
	case flags&is64 != 0:
		d.Need(wasm.Memory64)
	case flags&hasPageSize != 0:
		d.Need(wasm.CustomPageSizes)
	}
	l := wasm.Limits{Min: uint64(d.U32()), HasMax: flags&hasMax != 0}
	if l.HasMax {
		if l.Max = uint64(d.U32()); l.Min > l.Max {
			d.Failf(wasm.Invalid, "size minimum must not be greater than maximum: %v", l)
		}
	}
	return l
}

func (d *decoder) readGlobals() {
	readEntries(d, &d.module.Globals, "globals", wasm.MaxGlobals, func() wasm.Global {
		g := d.global()
		g.Init = d.constExpr(g.Type)
		return g
	})
}

// global reads the type of a global and gives it its slots.
func (d *decoder) global() wasm.Global {
	t, mutability := d.ValType(), d.Byte()
	if mutability > 1 {
		d.Failf(wasm.Malformed, "malformed mutability %d", mutability)
	}
	if t == wasm.V128 {
		d.module.GlobalSlots += d.module.GlobalSlots % 2 // so that it never straddles two cache lines
	}
	g := wasm.Global{GlobalType: wasm.GlobalType{Type: t, Mutable: mutability == 1}, Slot: d.module.GlobalSlots}
	d.module.GlobalSlots += uint32(t.Repr().Slots())
	return g
}

func (d *decoder) readExports() {
	seen := map[string]bool{}
	readEntries(d, &d.module.Exports, "exports", wasm.MaxExports, func() wasm.Export {
		entry := wasm.Export{Name: d.Name(), Kind: d.externKind()}
		if seen[entry.Name] {
			d.Failf(wasm.Invalid, "duplicate export name %q", entry.Name)
		}
		seen[entry.Name] = true
		switch {
		case d.Err() != nil:
		case entry.Kind == wasm.ExternFunc:
			entry.Index = d.declaredFunc()
		default:
			entry.Index, _ = d.index(entry.Kind.String(), d.spaceSize(entry.Kind))
		}
		return entry
	})
}

// declaredFunc reads the index of a function, which bodies may then name in ref.func.
func (d *decoder) declaredFunc() uint32 {
	fn, ok := d.index("function", len(d.module.Funcs))
	if ok {
		d.module.Funcs[fn].Declared = true
	}
	return fn
}

func (d *decoder) readStart() {
	m := d.module
	if m.Start, m.HasStart = d.index("function", len(m.Funcs)); !m.HasStart {
		return
	}
	if t := m.Signature(m.Start); len(t.Params)+len(t.Results) > 0 {
		d.Failf(wasm.Invalid, "start function must take and give nothing, but is %v", t)
	}
}

// readCode finds each body and counts its locals. Instructions are left to wazero and the translator.
func (d *decoder) readCode() {
	m := d.module
	defined := m.Funcs[m.ImportedFuncs:]
	if d.bodies = d.Count(); int(d.bodies) != len(defined) {
		d.Failf(wasm.Malformed, "function and code section have inconsistent lengths: %d and %d", len(defined), d.bodies)
	}
	var allLocals uint64
	for i := 0; i < len(defined) && d.Err() == nil; i++ {
		body := d.Part()
		defined[i].Start, defined[i].End = body.Offset(), d.Offset()
		if body.Len() > wasm.MaxBodyBytes {
			body.Failf(wasm.TooLarge, "a function of %d bytes, and the limit is %d", body.Len(), wasm.MaxBodyBytes)
		}
		if allLocals += countLocals(&body); allLocals > wasm.MaxModuleLocals {
			body.Failf(wasm.TooLarge, "too many locals: the limit for all functions together is %d", wasm.MaxModuleLocals)
		}
		if err := body.Err(); err != nil {
			d.Fail(err)
		}
	}
}

func countLocals(body *wasm.Reader) (locals uint64) {
	for range body.Count() {
		locals += uint64(body.U32())
		body.ValType()
	}
	if locals > wasm.MaxLocals {
		body.Failf(wasm.TooLarge, "too many locals: a function has %d, and the limit is %d", locals, wasm.MaxLocals)
	}
	return locals
}
