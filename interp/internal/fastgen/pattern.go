package main

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

const (
	// reach is how many parts back an operand may come from.
	reach    = 3
	maxParts = 7
	operands = "abc"
	linkBits = len(operands) * reach
)

// part is a shape in a pattern. from says for each operand how many parts back it was computed, or 0 to read it
// from its slot.
type part struct {
	shape *shape
	from  [len(operands)]int
}

type pattern []part

func (p pattern) String() string {
	var parts []string
	for _, part := range p {
		text := part.shape.name
		for operand, back := range part.from {
			if back != 0 {
				text += fmt.Sprintf(" %c%d", operands[operand], back)
			}
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func (p pattern) codes() []int {
	var codes []int
	for _, part := range p {
		codes = append(codes, part.shape.code)
	}
	return codes
}

// links is in the layout of the interpreter's type of that name.
func (p pattern) links() (links uint64) {
	for i, part := range p {
		for operand, back := range part.from {
			if back != 0 {
				links |= 1 << (i*linkBits + operand*reach + reach - back)
			}
		}
	}
	return links
}

// allPatterns expands the families, in the order that the interpreter's trie needs.
func allPatterns(shapes []*shape) ([]pattern, error) {
	var patterns []pattern
	for _, family := range families {
		for _, text := range alternatives(family) {
			p, err := parsePattern(text, shapes)
			if err != nil {
				return nil, fmt.Errorf("pattern %q: %w", text, err)
			}
			if len(p) > 1 {
				patterns = append(patterns, p)
			}
		}
	}
	slices.SortFunc(patterns, func(p, q pattern) int {
		return cmp.Or(slices.Compare(p.codes(), q.codes()),
			bits.OnesCount64(q.links())-bits.OnesCount64(p.links()), cmp.Compare(p.links(), q.links()))
	})
	return slices.CompactFunc(patterns, slices.Equal), nil
}

// alternatives expands braces as a shell does, the innermost first.
func alternatives(text string) []string {
	before, after, found := strings.Cut(text, "}")
	if !found {
		return []string{text}
	}
	open := strings.LastIndex(before, "{")
	var texts []string
	for choice := range strings.SplitSeq(before[open+1:], ",") {
		texts = append(texts, alternatives(before[:open]+choice+after)...)
	}
	return texts
}

func parsePattern(text string, shapes []*shape) (pattern, error) {
	var p pattern
	for partText := range strings.SplitSeq(text, ";") {
		words := strings.Fields(partText)
		i := slices.IndexFunc(shapes, func(s *shape) bool { return s.name == words[0] })
		if i < 0 || len(p) == maxParts {
			return nil, fmt.Errorf("%s is no shape, or one too many", words[0])
		}
		next := part{shape: shapes[i]}
		for _, link := range words[1:] {
			// A family may leave out the part that a link names.
			if back := int(link[1] - '0'); back <= len(p) {
				next.from[strings.IndexByte(operands, link[0])] = back
			}
		}
		p = append(p, next)
	}
	return p, nil
}
