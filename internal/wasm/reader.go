package wasm

import (
	"encoding/binary"
	"unicode/utf8"
)

// Reader decodes a part of a module's binary and never reads past that part.
//
// Its first error sticks: the reader moves to its end, where every read gives zero, so a caller may read on
// and ask Err once. A zero is not a checked index, so test it against its table all the same.
type Reader struct {
	// binary ends where the part does, and starts where the module does, so that pos is an offset in the file.
	binary   []byte
	pos      int
	features Features
	err      *Error
}

// NewReader reads binary[start:end], allowing the types of these proposals.
func NewReader(binary []byte, start, end uint32, features Features) Reader {
	return Reader{binary: binary[:end], pos: int(start), features: features}
}

// Offset is the position of the next byte in the module's binary.
func (r *Reader) Offset() uint32 { return uint32(r.pos) }

// Len is the number of bytes left.
func (r *Reader) Len() int { return len(r.binary) - r.pos }

// Err is the first error, or nil.
func (r *Reader) Err() *Error { return r.err }

// Fail records an error, unless there is one already.
func (r *Reader) Fail(err *Error) {
	if r.err == nil {
		r.err = err
	}
	r.pos = len(r.binary)
}

// Failf records an error at the current position, unless there is one already.
func (r *Reader) Failf(kind ErrorKind, format string, args ...any) {
	if r.err == nil {
		r.Fail(Errorf(kind, r.Offset(), format, args...))
	}
}

// Need fails, and reports false, unless a proposal is enabled.
func (r *Reader) Need(feature Features) bool {
	if !r.features.Has(feature) {
		r.Fail(Needs(feature, r.Offset()))
		return false
	}
	return true
}

//go:noinline
func (r *Reader) failAtEnd() { r.Failf(Malformed, "unexpected end") }

// Peek is the next byte without reading it, or zero at the end.
func (r *Reader) Peek() byte {
	if r.pos < len(r.binary) {
		return r.binary[r.pos]
	}
	return 0
}

// Byte reads a byte.
func (r *Reader) Byte() byte {
	if r.pos >= len(r.binary) {
		r.failAtEnd()
		return 0
	}
	r.pos++
	return r.binary[r.pos-1]
}

// Bytes reads n bytes without copying them. It gives nil if there are fewer.
func (r *Reader) Bytes(n uint32) []byte {
	if uint64(n) > uint64(r.Len()) {
		r.failAtEnd()
		return nil
	}
	start := r.pos
	r.pos += int(n)
	return r.binary[start:r.pos:r.pos]
}

// Part reads a length, and gives a reader for that many bytes, which this one skips.
func (r *Reader) Part() Reader {
	n := len(r.Bytes(r.U32()))
	return Reader{binary: r.binary[:r.pos], pos: r.pos - n, features: r.features, err: r.err}
}

// Fixed32 reads four bytes, lowest first.
func (r *Reader) Fixed32() uint32 {
	if b := r.Bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Fixed64 reads eight bytes, lowest first.
func (r *Reader) Fixed64() uint64 {
	if b := r.Bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// U32 reads an unsigned LEB128 number of 32 bits. Like all of them, it may be padded.
func (r *Reader) U32() uint32 {
	if r.pos < len(r.binary) && r.binary[r.pos] < 0x80 {
		r.pos++
		return uint32(r.binary[r.pos-1])
	}
	return uint32(r.leb(32, false))
}

// U64 reads an unsigned LEB128 number of 64 bits.
func (r *Reader) U64() uint64 { return r.leb(64, false) }

// S32 reads a signed LEB128 number of 32 bits.
func (r *Reader) S32() int32 { return int32(r.leb(32, true)) }

// S33 reads a signed LEB128 number of 33 bits: a type index, or the negative code of a type.
func (r *Reader) S33() int64 { return int64(r.leb(33, true)) }

// S64 reads a signed LEB128 number of 64 bits.
func (r *Reader) S64() int64 { return int64(r.leb(64, true)) }

func (r *Reader) leb(bits uint, signed bool) uint64 {
	var value uint64
	var shift uint
	for i, b := range r.binary[r.pos:] {
		value |= uint64(b&0x7f) << shift
		if shift+7 >= bits && !r.checkLastByte(b, bits-shift, signed) {
			return 0
		}
		shift += 7
		if b < 0x80 {
			r.pos += i + 1
			if signed && b&0x40 != 0 {
				value |= ^uint64(0) << shift
			}
			return value
		}
	}
	r.failAtEnd()
	return 0
}

// checkLastByte checks the last byte that a number may have. Above its used bits it can only extend them.
func (r *Reader) checkLastByte(b byte, used uint, signed bool) bool {
	var extension byte
	if signed && b>>(used-1)&1 != 0 {
		extension = 0x7f >> used
	}
	switch {
	case b >= 0x80:
		r.Failf(Malformed, "integer representation too long")
	case b>>used != extension:
		r.Failf(Malformed, "integer too large")
	}
	return r.err == nil
}

// Count reads the length of a vector. Every entry fills at least a byte, so a count beyond the bytes left is
// an error, and a loop over it takes time in proportion to the input.
func (r *Reader) Count() uint32 {
	n := r.U32()
	if uint64(n) > uint64(r.Len()) {
		r.Failf(Malformed, "unexpected end: %d entries declared, but %d bytes left", n, r.Len())
		return 0
	}
	return n
}

// Name reads a UTF-8 string.
func (r *Reader) Name() string {
	start := r.Offset()
	b := r.Bytes(r.U32())
	if !utf8.Valid(b) {
		r.Fail(Errorf(Malformed, start, "malformed UTF-8 encoding in a name"))
		return ""
	}
	return string(b)
}

// The encodings of value types, apart from the abstract heap types.
const (
	codeI32     = 0x7f
	codeI64     = 0x7e
	codeF32     = 0x7d
	codeF64     = 0x7c
	codeV128    = 0x7b
	codeRef     = 0x64
	codeRefNull = 0x63
)

// ValType reads a value type. After an error it gives I32.
func (r *Reader) ValType() ValType {
	code := r.Peek()
	if heap := HeapType(code) - 0x80; heap.isAbstract() {
		return ValType{Kind: KindRef, Nullable: true, Heap: r.HeapType()}
	}
	start := r.Offset()
	switch r.Byte() {
	case codeI32:
		return I32
	case codeI64:
		return I64
	case codeF32:
		return F32
	case codeF64:
		return F64
	case codeV128:
		return V128
	case codeRef, codeRefNull:
		if r.Need(TypedReferences) {
			return ValType{Kind: KindRef, Nullable: code == codeRefNull, Heap: r.HeapType()}
		}
	default:
		r.Fail(Errorf(Malformed, start, "malformed value type %#02x", code))
	}
	return I32
}

// RefType reads a reference type. After an error it gives FuncRef.
func (r *Reader) RefType() ValType {
	start := r.Offset()
	t := r.ValType()
	if t.Kind != KindRef {
		r.Fail(Errorf(Malformed, start, "malformed reference type: %v", t))
		return FuncRef
	}
	return t
}

// HeapType reads a heap type. After an error it gives HeapFunc.
func (r *Reader) HeapType() HeapType {
	start := r.Offset()
	n := r.S33()
	heap := HeapType(n)
	switch {
	case n >= MaxTypes:
		r.Fail(Errorf(Invalid, start, "unknown type %d", n))
	case n < 0 && (r.Offset() != start+1 || !heap.isAbstract()):
		r.Fail(Errorf(Malformed, start, "malformed heap type"))
	case r.Need(heap.feature()):
		return heap
	}
	return HeapFunc
}

func (h HeapType) isAbstract() bool { return h >= HeapExn && h <= HeapNoExn }

func (h HeapType) feature() Features {
	switch {
	case h >= 0:
		return TypedReferences
	case h == HeapFunc, h == HeapExtern:
		return Wasm2
	case h == HeapExn, h == HeapNoExn:
		return Exceptions
	}
	return GC
}
