package ir

import "slices"

// Site is an instruction of the guest, wherever it is inlined.
type Site struct{ Func, PC uint32 }

// LeapBytes is how far an access must go from its last address to have left its neighbourhood.
const LeapBytes = 2048

// Addresses is what a load or store did in the short windows for which the interpreter was watched. It is
// evidence for a guess, never a proof.
type Addresses struct {
	Site Site
	// Count executions touched bytes from Low up to High, which is beyond the last.
	Count     uint32
	Low, High uint64
	// Stride is the usual step from one address to the next, if Strided.
	Stride  int32
	Strided bool
	// Leaps counts the steps of more than LeapBytes.
	Leaps uint32
	// Met lists the first few accesses that touched its bytes shortly before it did, if one of the two was a
	// store. Crowded says that there were more.
	Met     []Site
	Crowded bool
	// Carried lists the first few loops, by their headers, in which it read what an earlier trip had written.
	Carried []Site
}

// SeenApart reports whether two accesses were both watched, and never touched the same bytes.
func SeenApart(a, b *Addresses) bool {
	if a == nil || b == nil {
		return false
	}
	return a.High <= b.Low || b.High <= a.Low ||
		!a.Crowded && !b.Crowded && !slices.Contains(a.Met, b.Site) && !slices.Contains(b.Met, a.Site)
}
