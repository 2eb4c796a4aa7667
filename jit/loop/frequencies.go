package loop

import "github.com/rawvm/rawvm/internal/ir"

const (
	// unendedTrips is the least that is guessed of a loop which the profile has never seen end.
	unendedTrips = 32
	// neverEnded is the chance of leaving below which that is so.
	neverEnded = 1e-3
)

// MendFrequencies corrects the profile's trip counts, and makes the blocks' frequencies agree with them. The
// interpreter sees only the first few trips of a loop whose inner loops were compiled before it, and only
// pieces of those.
func MendFrequencies(f *ir.Func) {
	a := Analyze(f)
	if len(a.Forest.Loops) == 0 || a.Forest.Irreducible {
		return
	}
	for _, l := range a.Forest.Loops {
		s := a.Shape(l)
		if s == nil || s.Exit == nil {
			continue
		}
		out := s.Latch.SuccIndex(s.Exit)
		leaving := s.Latch.Odds[out]
		if trips, known := a.ConstantTrips(l); known {
			leaving = 1 / float32(trips)
		} else if leaving < neverEnded && s.Preheader.Freq > 0 {
			leaving = 1 / max(l.Header.Freq/s.Preheader.Freq, unendedTrips)
		}
		leaving = min(leaving, 1/max(a.gainedTrips(l), 1))
		s.Latch.Odds[out], s.Latch.Odds[1-out] = leaving, 1-leaving
	}
	ir.EstimateFrequencies(a.Dom, a.Forest)
}

// gainedTrips is how many more trips a loop makes on average than at first, if it grows with the mended loop around it.
func (a *Analysis) gainedTrips(l *ir.Loop) float32 {
	count := a.Counted(l)
	if count == nil || l.Parent == nil || a.Counted(l.Parent) == nil {
		return 0
	}
	outer := a.Shape(l.Parent)
	growth := float32(count.Bound.Stride(l.Parent)-count.First.Stride(l.Parent)) / float32(count.Step)
	return growth * max(1/max(outer.Latch.Odds[outer.Latch.SuccIndex(outer.Exit)], neverEnded)-1, 0) / 2
}
