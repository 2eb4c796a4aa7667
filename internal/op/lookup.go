package op

import (
	"strings"
	"sync"
)

// Info returns the operation's row, which the caller must not change.
func (o Op) Info() *Info { return &table[o] }

// GoName is the name of the operation's constant, for generators.
func (o Op) GoName() string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(o.String(), func(r rune) bool { return r == '.' || r == '_' }) {
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return b.String()
}

var byName = sync.OnceValue(func() map[string]Op {
	ops := make(map[string]Op, Count)
	for o := Invalid + 1; o < Count; o++ {
		ops[o.String()] = o
	}
	return ops
})

// ByName finds an operation by its name in the text format.
func ByName(name string) (Op, bool) {
	o, ok := byName()[name]
	return o, ok
}

// byCode has a page for the plain opcodes and one for each prefix.
var byCode = func() (pages [3][256]Op) {
	for o := Invalid + 1; o < Count; o++ {
		page, _ := pageOf(table[o].Code)
		pages[page][uint8(table[o].Code)] = o
	}
	return pages
}()

func pageOf(code uint32) (page int, ok bool) {
	switch code &^ 0xff {
	case 0:
		return 0, true
	case 0xfc << 16:
		return 1, true
	case 0xfd << 16:
		return 2, true
	}
	return 0, false
}

// ByCode finds an operation by its encoding, as in Info.Code.
func ByCode(code uint32) (Op, bool) {
	page, ok := pageOf(code)
	if !ok {
		return Invalid, false
	}
	o := byCode[page][uint8(code)]
	return o, o != Invalid
}
