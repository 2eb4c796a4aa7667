package main

import (
	"fmt"
	"regexp"
	"strings"
)

// handler gives the Go statements of a pattern.
func (p pattern) handler() string {
	var b strings.Builder
	for i := range p {
		if i > 0 {
			fmt.Fprintf(&b, "%s := %s\n", cellName(i), cellAt(i))
		}
		b.WriteString(strings.TrimSpace(p.expand(i)) + "\n")
		if p[i].shape.result != noResult {
			b.WriteString(p.keep(i))
		}
	}
	if !p[len(p)-1].shape.leaves {
		fmt.Fprintf(&b, "ip = %s\n%s", cellAt(len(p)), chain)
	}
	return b.String()
}

func cellName(i int) string {
	if i == 0 {
		return "ip"
	}
	return fmt.Sprint("c", i)
}

// cellAt is the cell n after ip. It calls no method, since an inlined call alone on its line costs a no-op.
func cellAt(n int) string {
	return fmt.Sprintf("(*cell)(unsafe.Add(unsafe.Pointer(ip), %d*cellBytes))", n)
}

// keep writes the result of a part to its slot.
func (p pattern) keep(i int) string {
	if p[i].shape.result == floatResult {
		return fmt.Sprintf("*floatSlot(fp, %s.dst) = v%d\n", cellName(i), i)
	}
	return fmt.Sprintf("*slot(fp, %s.dst) = v%d\n", cellName(i), i)
}

// goName is the name of a pattern's handler, such as do_i32AddImm_i64LoadA1.
func (p pattern) goName() string {
	var parts []string
	for text := range strings.SplitSeq(strings.ReplaceAll(p.String(), immediate, " imm"), "; ") {
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ._", r) })
		for i, word := range words[1:] {
			words[i+1] = strings.ToUpper(word[:1]) + word[1:]
		}
		parts = append(parts, strings.Join(words, ""))
	}
	return "do_" + strings.Join(parts, "_")
}

var requirement = regexp.MustCompile(`(?m)^require (.*)$`)

// expandRequirements negates each condition as a whole, which makes Go lay out the path on which it holds first.
func expandRequirements(template string) string {
	return requirement.ReplaceAllString(template, "if !($1) {\nreturn $$cell, nil, deadline\n}")
}

// expand fills in the template of a part.
func (p pattern) expand(i int) string {
	cell := cellName(i)
	names := []string{"$cell", cell, "$v", fmt.Sprint("v", i)}
	for operand, field := range []string{cell + ".a", cell + ".b", "uint16(" + cell + ".x)"} {
		bits, float := "*slot(fp, "+field+")", "*floatSlot(fp, "+field+")"
		truth := "op.EvalI64Ne(" + bits + ", 0)"
		if back := p[i].from[operand]; back != 0 {
			bits, float, truth = p[i-back].shape.result.views(fmt.Sprint("v", i-back))
		}
		name := operands[operand : operand+1]
		names = append(names, "$"+name, bits, "$f"+name, float, "$t"+name, truth)
	}
	return strings.NewReplacer(names...).Replace(expandRequirements(p[i].shape.template))
}

// views gives a variable that holds a result as a slot's bits, as an f64, and as 0 or 1.
func (r result) views(name string) (bits, float, truth string) {
	bits, float = name, "math.Float64frombits("+name+")"
	if r == floatResult {
		bits, float = "math.Float64bits("+name+")", name
	}
	if r == truthResult {
		return bits, float, bits
	}
	return bits, float, "op.EvalI64Ne(" + bits + ", 0)"
}
