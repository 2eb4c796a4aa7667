package loader

import "github.com/rawvm/rawvm/internal/wasm"

func (d *decoder) readCustom() {
	if d.Name() == "name" {
		d.names = d.Reader
	}
	d.Bytes(uint32(d.Len()))
}

// nameFunctions names each function after its entry in the name section, or else its import or first export.
func (d *decoder) nameFunctions() {
	m := d.module
	readFuncNames(d.names, m.Funcs)
	for _, entry := range m.Imports {
		if entry.Kind == wasm.ExternFunc && m.Funcs[entry.Index].Name == "" {
			m.Funcs[entry.Index].Name = entry.Module + "." + entry.Name
		}
	}
	for _, entry := range m.Exports {
		if entry.Kind == wasm.ExternFunc && m.Funcs[entry.Index].Name == "" {
			m.Funcs[entry.Index].Name = entry.Name
		}
	}
}

// readFuncNames takes what it can from the name section, since damage there does not make a module invalid.
func readFuncNames(section wasm.Reader, funcs []wasm.Func) {
	const functionNames = 1
	for section.Len() > 0 {
		id, names := section.Byte(), section.Part()
		if id != functionNames {
			continue
		}
		for n := names.Count(); n > 0 && names.Err() == nil; n-- {
			if fn, name := names.U32(), names.Name(); uint64(fn) < uint64(len(funcs)) && name != "" {
				funcs[fn].Name = name
			}
		}
	}
}
