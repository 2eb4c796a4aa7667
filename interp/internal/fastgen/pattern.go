package main

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

const (
	// reach is how many parts back an operand may come from.
	reach    = 3
	maxParts = 7
	operands = "abc"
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
		for i, back := range part.from {
			if back != 0 {
				text += fmt.Sprintf(" %c%d", operands[i], back)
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
				links |= 1 << ((i*len(operands)+operand)*reach + reach - back)
			}
		}
	}
	return links
}

// cellAt is the cell n after ip. It spells out cell.plus, since an inlined call alone on its line costs a no-op.
func cellAt(n int) string {
	return fmt.Sprintf("(*cell)(unsafe.Add(unsafe.Pointer(ip), %d*cellBytes))", n)
}

// requirement is a line of a template that declines unless its condition holds. Go lays out the path on which a
// condition is true first, whatever stands around it.
var requirement = regexp.MustCompile(`(?m)^require (.*)$`)

func expandRequirements(template string) string {
	return requirement.ReplaceAllString(template, "if !($1) {\nt.declined, ip = uintptr(unsafe.Pointer($$cell)), &halt\nreturn\n}")
}

// expand gives the Go code of a part.
func (p pattern) expand(i int) string {
	cell, declare := "ip", ""
	if i > 0 {
		cell = fmt.Sprint("c", i)
		declare = cell + " := " + cellAt(i) + "\n"
	}
	values := []string{"*slot(fp, " + cell + ".a)", "*slot(fp, " + cell + ".b)", "*slot(fp, uint16(" + cell + ".x))"}
	for operand, back := range p[i].from {
		if back != 0 {
			values[operand] = fmt.Sprint("v", i-back)
		}
	}
	truth := "op.EvalI64Ne(" + values[0] + ", 0)"
	if back := p[i].from[0]; back != 0 && p[i-back].shape.compares {
		truth = values[0]
	}
	return declare + strings.NewReplacer("$cell", cell, "$truth", truth, "$v", fmt.Sprint("v", i),
		"$a", values[0], "$b", values[1], "$c", values[2]).Replace(expandRequirements(p[i].shape.template))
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
			patterns = append(patterns, p)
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
			next.from[strings.IndexByte(operands, link[0])] = int(link[1] - '0')
		}
		p = append(p, next)
	}
	return p, nil
}
