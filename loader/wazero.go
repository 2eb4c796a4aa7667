package loader

// wazero's decoder and validator are internal, and CompileModule is the only way to them. Between validating
// and compiling it asks for function listeners, so a listener factory that panics stops it there.
//
// It is given the module only after the section reader, and without custom sections, because it allocates by
// declared counts: a few bytes that claim four billion locals or names would end the process.
//
// It checks about 60 MB a second on one core, which is most of the time that a large program takes to start.
// So the bodies are divided into shares, and each core checks a copy of the module in which the bodies of the
// other shares are a lone `unreachable`, which suits any signature.

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/rawvm/rawvm/internal/wasm"
)

const (
	// minShareBytes keeps a share worth the sections that every share repeats.
	minShareBytes = 256 << 10
	maxShares     = 8

	blankBody    = "\x03\x00\x00\x0b" // its length, no locals, unreachable, end
	blankSegment = "\x01\x00"         // passive and empty
)

// share is the bodies, and perhaps the data section, that start in a range of the binary.
type share struct{ start, end uint32 }

func (s share) holds(offset uint32) bool { return s.start <= offset && offset < s.end }

// shares divides the module by the size of its code, or not at all if it is small.
func (d *decoder) shares() []share {
	code := d.code()
	return d.divide(max(1, min(runtime.GOMAXPROCS(0), maxShares, int(code.end-code.start)/minShareBytes)))
}

func (d *decoder) code() section {
	if i := slices.IndexFunc(d.sections, func(s section) bool { return s.id == codeSection }); i >= 0 {
		return d.sections[i]
	}
	return section{}
}

func (d *decoder) divide(n int) []share {
	code := d.code()
	size := (code.end - code.start) / uint32(n)
	shares := make([]share, n)
	for i := 1; i < n; i++ {
		shares[i].start = code.start + uint32(i)*size
		shares[i-1].end = shares[i].start
	}
	shares[n-1].end = uint32(len(d.module.Binary))
	return shares
}

func (d *decoder) wazeroAccepts(shares []share) bool {
	accepted := make([]bool, len(shares))
	var others sync.WaitGroup
	for i := 1; i < len(shares); i++ {
		others.Go(func() { accepted[i] = wazeroValidates(d.encode(shares[i])) })
	}
	accepted[0] = wazeroValidates(d.encode(shares[0]))
	others.Wait()
	return !slices.Contains(accepted, false)
}

// encode writes the module without its custom sections, and with blanks for what is not in the share.
func (d *decoder) encode(s share) []byte {
	m := d.module
	out := make([]byte, 0, d.encodedSize(s))
	out = append(out, header...)
	for _, sec := range d.sections {
		out = append(out, byte(sec.id), 0, 0, 0, 0, 0)
		start := len(out)
		switch {
		case sec.id == codeSection:
			out = appendBodies(out, m, s)
		case sec.id == dataSection && !s.holds(sec.start):
			// Bodies can name only as many segments as the data count section declares.
			out = binary.AppendUvarint(out, uint64(d.dataCount))
			out = append(out, bytes.Repeat([]byte(blankSegment), int(d.dataCount))...)
		default:
			out = append(out, m.Binary[sec.start:sec.end]...)
		}
		putPaddedLength(out[start-paddedLength:start], len(out)-start)
	}
	return out
}

// encodedSize is about the size of what encode writes.
func (d *decoder) encodedSize(s share) int {
	size := len(header) + len(blankBody)*len(d.module.Funcs) + len(blankSegment)*int(d.dataCount)
	for _, sec := range d.sections {
		size += 1 + 2*paddedLength
		if sec.id != codeSection && (sec.id != dataSection || s.holds(sec.start)) {
			size += int(sec.end - sec.start)
		}
	}
	for _, f := range d.module.Funcs {
		if s.holds(f.Start) {
			size += int(f.End - f.Start)
		}
	}
	return size
}

func appendBodies(out []byte, m *wasm.Module, s share) []byte {
	out = binary.AppendUvarint(out, uint64(len(m.Funcs))-uint64(m.ImportedFuncs))
	for _, f := range m.Funcs[m.ImportedFuncs:] {
		if s.holds(f.Start) {
			out = binary.AppendUvarint(out, uint64(f.End-f.Start))
			out = append(out, m.Binary[f.Start:f.End]...)
		} else {
			out = append(out, blankBody...)
		}
	}
	return out
}

// paddedLength is the size of a length that is filled in after what it measures.
const paddedLength = 5

func putPaddedLength(to []byte, n int) {
	for i := range to {
		to[i] = byte(n>>(7*i)) | 0x80
	}
	to[paddedLength-1] &^= 0x80
}

// validated is the panic that stops wazero once it has accepted a module.
type validated struct{}

var stopBeforeCompiling = experimental.WithFunctionListenerFactory(context.Background(),
	experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener { panic(validated{}) }))

// wazeroValidates reports whether wazero takes binary for a Wasm 2.0 module. Any panic of its own is a refusal.
func wazeroValidates(binary []byte) (accepted bool) {
	config := wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(api.CoreFeaturesV2).WithDebugInfoEnabled(false)
	r := wazero.NewRuntimeWithConfig(stopBeforeCompiling, config)
	defer r.Close(stopBeforeCompiling)
	defer func() {
		if cause := recover(); cause != nil {
			accepted = cause == validated{}
		}
	}()
	_, err := r.CompileModule(stopBeforeCompiling, binary)
	return err == nil
}
