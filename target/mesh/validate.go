package mesh

import (
	"errors"
	"fmt"

	"github.com/rawvm/rawvm/internal/op"
)

// ValidateInstr says why the machine cannot execute an instruction, if it cannot.
func (m *Machine) ValidateInstr(in Instr) error {
	if int(in.Kind) >= len(forms) {
		return fmt.Errorf("no instruction is of kind %d", in.Kind)
	}
	if in.Kind.HasOp() && (in.Op == op.Invalid || in.Op >= op.Count || opForms[in.Op].kind != in.Kind) {
		return fmt.Errorf("operation %d does not suit an instruction of kind %d", in.Op, in.Kind)
	}
	if err := errors.Join(in.checkForm(), m.checkLimits(in)); err != nil {
		return fmt.Errorf("%v: %w", in, err)
	}
	return nil
}

// checkForm applies the rules that hold on every machine.
func (in Instr) checkForm() error {
	// rest loses each field that the syntax shows, and must end up empty.
	rest := in
	rest.Kind, rest.Guard = 0, NoReg
	if in.Kind.HasOp() {
		rest.Op = op.Invalid
	}
	for _, o := range in.operands() {
		if err := in.checkOperand(o, &rest); err != nil {
			return err
		}
	}
	switch in.Kind {
	case Jump, Call:
		rest.Likely = false
	case Load, Compute:
		rest.Speculative = false
	}
	switch files := in.Dst.File() | in.A.File() | in.B.File(); {
	case rest != Instr{}:
		return errors.New("it has an operand or a suffix that does not belong to it")
	case in.Guard != NoReg && in.Guard.File() != PredicateFile:
		return fmt.Errorf("the guard %v is not a predicate", in.Guard)
	case in.Speculative && in.Dst.File()&(IntFile|VectorFile) == 0:
		return fmt.Errorf("%v cannot hold a deferred trap", in.Dst)
	case in.Kind == Move && files&(files-1) != 0 && (files&PortFile == 0 || files&VectorFile != 0):
		return errors.New("a move stays within one file, or takes a word to or from the port")
	case in.Kind == Select && files&VectorFile != 0 && files != VectorFile:
		return errors.New("it mixes vectors and words")
	}
	return nil
}

func (in Instr) checkOperand(o operand, rest *Instr) error {
	switch {
	case o.shape == shapeBits:
		if v := o.extract(in.Imm); v < o.low || v > o.high {
			return o.rangeError(int64(v))
		}
		rest.Imm = 0
	case o.shape == shapeBOrImm && in.UseImm:
		rest.UseImm, rest.Imm = false, 0
		return nil
	case o.shape == shapeAddress:
		rest.Imm = 0
		if in.A == NoReg {
			return nil
		}
	case o.shape == shapeDstPair && in.Dst2 != NoReg:
		if in.Dst.File() != PredicateFile || in.Dst2.File() != PredicateFile || in.Dst == in.Dst2 {
			return errors.New("a pair of results must be two different predicates")
		}
		rest.Dst2 = NoReg
	case o.files == 0:
		rest.Imm = 0
	}
	if r := rest.register(o.shape); r != nil {
		if r.File()&o.files == 0 {
			return fmt.Errorf("%v is the wrong kind of register for its place", *r)
		}
		*r = NoReg
	}
	return nil
}

func (o operand) rangeError(v int64) error {
	return fmt.Errorf("the %s is %d, but must be from %d to %d", o.name, v, o.low, o.high)
}

func (m *Machine) checkLimits(in Instr) error {
	for _, r := range [...]Reg{in.Guard, in.Dst, in.Dst2, in.A, in.B, in.C} {
		if !m.has(r) {
			return fmt.Errorf("the machine has no register %v", r)
		}
	}
	if in.Kind.IsMessage() {
		if int(in.Imm) > m.MessageWords {
			return fmt.Errorf("a message holds at most %d words", m.MessageWords)
		}
		if int(max(in.Dst, in.B)-R0)+int(in.Imm) > m.IntRegs {
			return errors.New("the message runs past the last register")
		}
	}
	if in.Kind == PutMasked && in.MaskedLength() > m.DMABytes {
		return fmt.Errorf("a transfer moves at most %d bytes", m.DMABytes)
	}
	return nil
}

func (m *Machine) has(r Reg) bool {
	switch r.File() {
	case IntFile:
		return int(r-R0) < m.IntRegs
	case VectorFile:
		return int(r-V0) < m.VectorRegs
	case PredicateFile:
		return int(r-P0) < m.Predicates
	}
	return r <= Net
}

// Validate says why no switch can execute the instruction, if none can.
func (s SwitchInstr) Validate() error {
	for _, from := range s.From {
		if from >= NumLinks {
			return fmt.Errorf("a switch has no link %d", from)
		}
	}
	conditional := s.Control == GotoIf || s.Control == GotoIfZero
	switch {
	case s.Control > Stop:
		return fmt.Errorf("a switch has no control %d", s.Control)
	case s.Cond >= NumLinks:
		return fmt.Errorf("a switch has no link %d", s.Cond)
	case s.From[NoLink] != NoLink:
		return errors.New("a switch move has no destination")
	case conditional != (s.Cond != NoLink):
		return fmt.Errorf("%v: conditional branches, and only they, take a condition", s)
	}
	return nil
}
