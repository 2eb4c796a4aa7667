package asm

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

var mnemonics = sync.OnceValue(func() map[string]Inst {
	byName := make(map[string]Inst, 2*len(table))
	for i, row := range table {
		if !Op(i).conditional() {
			byName[row.name] = Inst{Op: Op(i)}
			continue
		}
		for c, suffix := range condNames {
			byName[row.name+suffix] = Inst{Op: Op(i), Cond: Cond(c)}
		}
	}
	return byName
})

// MustParse reads instructions that end with a semicolon or a new line. "name:" binds a label, and "//" starts
// a comment. The function named gives the meaning of each word that is neither a register nor a number. The
// text is part of the program, so a mistake in it is a panic.
func MustParse(text string, named func(word string) Operand) []Inst {
	var list []Inst
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "//")
		for statement := range strings.SplitSeq(line, ";") {
			mnemonic, args, _ := strings.Cut(strings.TrimSpace(statement), " ")
			for strings.HasSuffix(mnemonic, ":") {
				list = append(list, Make(LABEL, Long, named(mnemonic[:len(mnemonic)-1])))
				mnemonic, args, _ = strings.Cut(strings.TrimSpace(args), " ")
			}
			if mnemonic != "" {
				list = append(list, parseInst(mnemonic, args, named))
			}
		}
	}
	return list
}

func parseInst(mnemonic, args string, named func(string) Operand) Inst {
	name, _, _ := strings.Cut(mnemonic, ".")
	in, known := mnemonics()[name]
	size := slices.Index(sizeSuffixes[:], mnemonic[len(name):])
	if !known || size < 0 {
		panic("asm: unknown mnemonic " + mnemonic)
	}
	in.Size = Size(size)
	for i := 0; args != ""; i++ {
		var arg string
		arg, args, _ = strings.Cut(args, ",")
		in.Args[i] = parseOperand(strings.TrimSpace(arg), named)
	}
	return in
}

func parseOperand(text string, named func(string) Operand) Operand {
	if r := slices.Index(regNames[:], text); r >= 0 {
		return Reg(r).Operand()
	}
	if text[0] == '-' || text[0] >= '0' && text[0] <= '9' {
		if n, err := strconv.ParseInt(text, 0, 32); err == nil {
			return Imm(int32(n))
		}
	}
	if text[0] != '[' {
		return named(text)
	}
	o := NoReg.At(0)
	for term := range strings.SplitSeq(strings.ReplaceAll(strings.Trim(text, "[]"), "-", "+-"), "+") {
		switch part := parseOperand(term, named); {
		case part.Kind == Immediate:
			o.Value += part.Value
		case o.Reg == NoReg:
			o.Reg = part.Reg
		default:
			o.Index = part.Reg
		}
	}
	return o
}
