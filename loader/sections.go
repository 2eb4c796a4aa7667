package loader

import (
	"slices"

	"github.com/rawvm/rawvm/internal/wasm"
)

type sectionID byte

const (
	customSection sectionID = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
	tagSection
)

type sectionKind struct {
	id   sectionID
	name string
	read func(*decoder)
}

// sectionKinds lists the sections in the order that a module must keep. Custom sections may stand anywhere.
var sectionKinds = []sectionKind{
	{customSection, "a custom section", (*decoder).readCustom},
	{typeSection, "the type section", (*decoder).readTypes},
	{importSection, "the import section", (*decoder).readImports},
	{functionSection, "the function section", (*decoder).readFunctions},
	{tableSection, "the table section", (*decoder).readTables},
	{memorySection, "the memory section", (*decoder).readMemories},
	{tagSection, "the tag section", func(d *decoder) { d.Need(wasm.Exceptions) }},
	{globalSection, "the global section", (*decoder).readGlobals},
	{exportSection, "the export section", (*decoder).readExports},
	{startSection, "the start section", (*decoder).readStart},
	{elementSection, "the element section", (*decoder).readElements},
	{dataCountSection, "the data count section", (*decoder).readDataCount},
	{codeSection, "the code section", (*decoder).readCode},
	{dataSection, "the data section", (*decoder).readData},
}

// section is where the contents of a section lie in the binary.
type section struct {
	id         sectionID
	start, end uint32
}

// decoder reads sections in order. Each refers only to those before it, so it is validated as it is read.
type decoder struct {
	// Reader covers the section being read.
	wasm.Reader
	module *wasm.Module
	// sections lists those read so far, apart from custom ones.
	sections  []section
	names     wasm.Reader
	bodies    uint32
	dataCount uint32
	// spareSteps is a block from which constant expressions are cut, since a module may have millions.
	spareSteps []wasm.ConstStep
}

func decode(binary []byte, features wasm.Features) (*decoder, *wasm.Error) {
	if err := checkHeader(binary); err != nil {
		return nil, err
	}
	d := &decoder{module: &wasm.Module{Binary: binary, Features: features}}
	if err := d.readSections(); err != nil {
		return nil, err
	}
	if err := d.checkCounts(); err != nil {
		return nil, err
	}
	d.nameFunctions()
	return d, nil
}

func (d *decoder) readSections() *wasm.Error {
	m := d.module
	file := wasm.NewReader(m.Binary, uint32(len(header)), uint32(len(m.Binary)), m.Features)
	lastRank := 0
	for file.Len() > 0 {
		offset, id := file.Offset(), sectionID(file.Byte())
		rank := slices.IndexFunc(sectionKinds, func(k sectionKind) bool { return k.id == id })
		if rank < 0 {
			return wasm.Errorf(wasm.Malformed, offset, "malformed section id %d", id)
		}
		kind := sectionKinds[rank]
		if isCutShort(file) {
			return wasm.Errorf(wasm.Malformed, uint32(len(m.Binary)), "the file is truncated: it ends inside %s", kind.name)
		}
		d.Reader = file.Part()
		if id != customSection {
			if rank <= lastRank {
				return wasm.Errorf(wasm.Malformed, offset, "%s is repeated or out of order", kind.name)
			}
			lastRank = rank
			d.sections = append(d.sections, section{id, d.Offset(), file.Offset()})
		}
		kind.read(d)
		if d.Len() > 0 {
			d.Failf(wasm.Malformed, "section size mismatch: %d bytes are left over", d.Len())
		}
		if err := d.Err(); err != nil {
			err.Where = kind.name
			return err
		}
	}
	return nil
}

// isCutShort reports whether the file ends inside the section whose length comes next.
func isCutShort(file wasm.Reader) bool {
	const longestNumber = 5
	left := file.Len()
	length := file.U32()
	if file.Err() != nil {
		return left < longestNumber
	}
	return uint64(length) > uint64(file.Len())
}

// checkCounts compares sections that must agree in length, one of which may be missing altogether.
func (d *decoder) checkCounts() *wasm.Error {
	m := d.module
	end := uint32(len(m.Binary))
	if declared := uint32(len(m.Funcs)) - m.ImportedFuncs; d.bodies != declared {
		return wasm.Errorf(wasm.Malformed, end, "%d functions are declared, but there is no code section; the file may be truncated", declared)
	}
	if m.HasDataCount && int(d.dataCount) != len(m.Data) {
		return wasm.Errorf(wasm.Malformed, end, "data count and data section have inconsistent lengths: %d and %d", d.dataCount, len(m.Data))
	}
	return nil
}

// readEntries reads a vector onto the end of list, which may grow to limit entries.
func readEntries[T any](d *decoder, list *[]T, what string, limit int, read func() T) {
	// A count is only a claim, so room is made for a bounded number of entries at a time.
	const batch = 1 << 16
	n := int(d.Count())
	if len(*list)+n > limit {
		d.Failf(wasm.TooLarge, "%d %s, and the limit is %d", len(*list)+n, what, limit)
	}
	for ; n > 0 && d.Err() == nil; n-- {
		*list = slices.Grow(*list, min(n, batch))
		entry := read()
		*list = append(*list, entry)
	}
}

// index reads an index into a space of n entries, and reports whether it is one.
func (d *decoder) index(what string, n int) (uint32, bool) {
	i := d.U32()
	return i, d.checkIndex(what, i, n)
}

func (d *decoder) checkIndex(what string, i uint32, n int) bool {
	if uint64(i) >= uint64(n) {
		d.Failf(wasm.Invalid, "unknown %s %d", what, i)
	}
	return d.Err() == nil
}
