package regalloc

import (
	"iter"
	"math/bits"
	"slices"
)

// reg numbers the allocatable registers densely, class by class and in order of preference.
type reg uint8

// noReg is never a register's number, because a machine has at least one scratch register.
const noReg reg = 255

// regSet is a set of regs.
type regSet [4]uint64

func (s *regSet) has(r reg) bool { return s[r>>6]&(1<<(r&63)) != 0 }
func (s *regSet) add(r reg)      { s[r>>6] |= 1 << (r & 63) }
func (s *regSet) remove(r reg)   { s[r>>6] &^= 1 << (r & 63) }

func (s *regSet) addAll(t *regSet) {
	for w := range s {
		s[w] |= t[w]
	}
}

// lowest is the first register in a non-zero word w of a set.
func lowest(w uint8, word uint64) reg { return reg(int(w)<<6 + bits.TrailingZeros64(word)) }

// ones yields the positions of the bits of a word, which is number w of a longer set.
func ones(w int32, word uint64) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for rest := word; rest != 0 && yield(w<<6+int32(bits.TrailingZeros64(rest))); {
			rest &= rest - 1
		}
	}
}

// class is a RegFile in terms of regs.
type class struct {
	regs               regSet
	firstWord, endWord uint8 // of regs that are not zero
	size               int
	scratch            Reg
}

// registers describes the machine.
type registers struct {
	classes  []class
	all      regSet
	regCount int
	names    [256]Reg
	numbers  [256]reg // by Reg
}

var unnumbered = slices.Repeat([]reg{noReg}, 256)

func (a *allocator) numberRegisters(m *Machine) {
	a.classes, a.all, a.regCount = zeroed(a.classes, len(m.Classes)), regSet{}, 0
	copy(a.numbers[:], unnumbered)
	var taken [256]bool
	for _, file := range m.Classes {
		taken[file.Scratch] = taken[file.Scratch] || len(file.Regs) > 0
	}
	for i, file := range m.Classes {
		c := &a.classes[i]
		c.size, c.scratch, c.firstWord = len(file.Regs), file.Scratch, uint8(a.regCount/64)
		for _, name := range file.Regs {
			if taken[name] {
				a.failf("the machine lists register %d twice", name)
				return
			}
			r := reg(a.regCount)
			a.regCount++
			taken[name], a.names[r], a.numbers[name] = true, name, r
			c.regs.add(r)
		}
		c.endWord = uint8((a.regCount + 63) / 64)
		a.all.addAll(&c.regs)
	}
}

func (a *allocator) inRegister(r reg) Loc { return Loc{InRegister, int32(a.names[r])} }
