package loop

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
)

// A Writer writes code for forms inside loops. The part of a form that moves with a loop's counter becomes a new
// induction variable, which all forms with the same part share.
type Writer struct {
	analysis  *Analysis
	variables []variable
}

type variable struct {
	form Linear
	phi  *ir.Value
}

// Writer returns a Writer. Loops may get new preheaders while it is in use, as long as they keep their shape.
func (a *Analysis) Writer() *Writer { return &Writer{analysis: a} }

// Write gives an i32 with the value of x at a cursor, which is inside every loop whose counter x has.
func (w *Writer) Write(at ir.Cursor, x Linear) *ir.Value {
	var innermost *ir.Loop
	for _, t := range x.Terms {
		if t.Loop != nil && (innermost == nil || t.Loop.Depth > innermost.Depth) {
			innermost = t.Loop
		}
	}
	if innermost == nil {
		return x.Emit(at, nil)
	}
	var varying Linear
	for _, t := range x.Terms {
		if t.Value != nil && w.analysis.Inside(innermost, t.Value) {
			varying.Terms = append(varying.Terms, t)
		}
	}
	return varying.Plus(1, Opaque(w.variable(innermost, x.Plus(-1, varying)))).Emit(at, nil)
}

// Counters gives the counters of the loops around a cursor, as Emit wants them.
func (w *Writer) Counters(at ir.Cursor) func(*ir.Loop) *ir.Value {
	return func(l *ir.Loop) *ir.Value { return w.Write(at, Counter(l)) }
}

func (w *Writer) variable(l *ir.Loop, x Linear) *ir.Value {
	if i := slices.IndexFunc(w.variables, func(v variable) bool { return v.form.Const == x.Const && v.form.SameTerms(x) }); i >= 0 {
		return w.variables[i].phi
	}
	latch := w.analysis.Shape(l).Latch
	back := l.Header.PredIndex(latch)
	first := w.Write(ir.Before(l.Header.Preds[1-back].Terminator()), x.First(l))
	phi := l.Header.AddPhi(op.I32, first, first)
	end := ir.Before(latch.Terminator())
	phi.Args[back] = end.Op(op.I32Add, phi, end.I32(int64(x.Stride(l))))
	w.variables = append(w.variables, variable{x, phi})
	return phi
}
