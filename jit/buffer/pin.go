package buffer

// The pinned window is a few lines of linear memory that lie together at the end of tile memory. The cache sends
// its own accesses to those lines there, so the window is coherent with everything, and a guess about what lies
// in it costs only time. An access that must be in the window needs no check. One that was seen there keeps a
// check, but one that is much cheaper than the cache's.

import (
	"cmp"
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/internal/op"
	"github.com/rawvm/rawvm/jit/footprint"
	"github.com/rawvm/rawvm/jit/loop"
	"github.com/rawvm/rawvm/jit/pass"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

const (
	// What the window saves an access, in cycles, with no check and with the cheap one.
	uncheckedSaving, checkedSaving = 6, 4
	// Opening and closing a window takes about pinCycles, and pinLineCycles for each line.
	pinCycles, pinLineCycles = 250, 50
	// An access that was watched is expected to stray strayBytes from where it was seen, and to have its base within
	// anchorBytes of that.
	strayBytes, anchorBytes = 64, 4096
	// minWatched is how often an access must have been watched.
	minWatched = 8
	// maxFollowed is how many operations back to look for an index.
	maxFollowed = 4
)

// A candidate is an access that keeps to a few bytes.
type candidate struct {
	value *ir.Value
	footprint.Span
	// If bounded, its address is symbols plus something in reach. It is proved to be in Span if there are none.
	bounded bool
	symbols loop.Linear
	reach   footprint.Span
	saving  float32
}

// Pin gives a pinned window to the outermost loop of each nest that gains by it.
func Pin(c *pass.Context, f *ir.Func) {
	if c.Machine == nil {
		return
	}
	layout, a := tilert.NewLayout(c.Machine), loop.Analyze(f)
	var taken *ir.Loop
	for _, l := range a.Forest.Loops {
		if taken != nil && a.Forest.Contains(taken, l.Header) {
			continue
		}
		shape := a.Shape(l)
		if shape == nil {
			continue
		}
		calls, openings, ok := findCalls(shape)
		if !ok {
			continue
		}
		chosen, window, gain := chooseWindow(findCandidates(a, shape, int64(layout.MaxPinned)), int64(layout.MaxPinned), openings)
		if gain <= 0 {
			continue
		}
		if checkpoint := c.Checkpoint(a.Forest, l); c.MayAssume(checkpoint, ir.ArraysInBounds) {
			taken, c.Untidy = l, true
			unchecked := pin(c, a, checkpoint, calls, chosen, window, layout.DataEnd)
			c.Logf("%v pins %d bytes at %#x for %d accesses, %d of them unchecked", c.Name(l), window.Bytes(), window.Low, len(chosen), unchecked)
		}
	}
}

// findCalls lists a loop's calls. Each may close the window, so it also counts how often that is opened for each
// entry to the loop. It is not ok if it has direct buffers inside, or too few accesses to pay for that.
func findCalls(shape *loop.Shape) (calls []*ir.Value, openings float32, ok bool) {
	var accesses float32
	openings = 1
	for _, b := range shape.Blocks {
		for _, v := range b.Values {
			switch {
			case v.Kind == ir.Intrinsic || v.Kind == ir.RawLoad || v.Kind == ir.RawStore:
				return nil, 0, false
			case v.Kind == ir.Load || v.Kind == ir.Store:
				accesses += perEntry(shape, b)
			case v.Kind.IsCall():
				calls, openings = append(calls, v), openings+perEntry(shape, b)
			}
		}
	}
	return calls, openings, accesses*uncheckedSaving > openings*pinCycles
}

func perEntry(shape *loop.Shape, b *ir.Block) float32 {
	return b.Freq / max(shape.Preheader.Freq, 1e-9)
}

func findCandidates(a *loop.Analysis, shape *loop.Shape, most int64) (all []candidate) {
	for _, b := range shape.Blocks {
		for _, v := range b.Values {
			if v.Kind != ir.Load && v.Kind != ir.Store {
				continue
			}
			if c, ok := examine(a, shape.Loop, v); ok && c.Low >= 0 && c.Bytes() <= most/2 {
				c.saving *= perEntry(shape, b)
				all = append(all, c)
			}
		}
	}
	return all
}

func examine(a *loop.Analysis, l *ir.Loop, v *ir.Value) (c candidate, ok bool) {
	c = candidate{value: v, saving: uncheckedSaving}
	c.symbols, c.reach, c.bounded = bound(a, l, v)
	if c.bounded && c.symbols.IsConst() && c.reach.Low >= int64(v.Imm) {
		c.Span = c.reach
		return c, true
	}
	seen := v.Seen
	if seen == nil || seen.Count < minWatched || !isAnchored(a.Address(v), seen) ||
		!c.bounded && (movesOn(v) || followsStream(v.Args[0], maxFollowed)) {
		return c, false
	}
	c.Span = footprint.Span{Low: int64(seen.Low), High: int64(seen.High)}
	stray := max(c.Bytes()/2, strayBytes)
	if c.bounded = c.bounded && !c.symbols.IsConst(); c.bounded {
		stray = max(c.reach.Bytes()-c.Bytes(), 0)
	} else {
		c.saving = checkedSaving
	}
	c.Low, c.High = max(c.Low-stray, 0), c.High+stray
	return c, true
}

// movesOn reports whether an access was seen to walk through memory, so that where it was says little of where
// it will be.
func movesOn(access *ir.Value) bool {
	seen := access.Seen
	return seen == nil || seen.Strided && seen.High-seen.Low > uint64(seen.Count)*uint64(access.Op.Info().Width)/2
}

// isAnchored reports whether an address counts from a constant near where it was seen, or from a global, as the
// shadow stack does. Any other base may well be different the next time.
func isAnchored(x loop.Linear, seen *ir.Addresses) bool {
	return abs(int64(uint32(x.Const))-int64(seen.Low)) <= anchorBytes ||
		slices.ContainsFunc(x.Terms, func(t loop.Term) bool { return t.Times == 1 && t.Value != nil && t.Value.Kind == ir.GlobalGet })
}

// followsStream reports whether an address comes from an index that such an access loads.
func followsStream(v *ir.Value, depth int) bool {
	if v.Kind == ir.Load {
		return movesOn(v)
	}
	return depth > 0 && v.Kind == ir.Compute && slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return followsStream(arg, depth-1) })
}

// bound splits an access's bytes into a form that is the same throughout a loop, and a range that they keep to.
func bound(a *loop.Analysis, l *ir.Loop, v *ir.Value) (symbols loop.Linear, reach footprint.Span, ok bool) {
	x := a.At(v.Args[0], v.Block)
	reach.Low = int64(x.Const) + int64(v.Imm)
	reach.High = reach.Low + int64(v.Op.Info().Width)
	for _, t := range x.Terms {
		var low, high int64
		switch term := (loop.Linear{Terms: []loop.Term{t}}); {
		case t.Loop == nil && a.Invariant(l, term):
			symbols = symbols.Plus(1, term)
			continue
		case t.Loop != nil:
			high, ok = a.ConstantTrips(t.Loop)
			high--
		default:
			low, high, ok = footprint.Bounds(t.Value)
		}
		if !ok || high-low > maxTrips {
			return symbols, reach, false
		}
		low, high = low*int64(t.Times), high*int64(t.Times)
		reach.Low, reach.High = reach.Low+min(low, high), reach.High+max(low, high)
		if reach.Bytes() > maxTrips {
			return symbols, reach, false
		}
	}
	return symbols, reach, true
}

// chooseWindow finds the whole lines that gain most for each entry to the loop, and the accesses in them.
func chooseWindow(all []candidate, most int64, openings float32) (chosen []candidate, window footprint.Span, gain float32) {
	slices.SortStableFunc(all, func(x, y candidate) int { return cmp.Compare(x.Low, y.Low) })
	for i, first := range all {
		if i > 0 && first.Low/tilert.LineBytes == all[i-1].Low/tilert.LineBytes {
			continue
		}
		lines, saving := footprint.Span{Low: first.Low &^ (tilert.LineBytes - 1)}, float32(0)
		for j, c := range all[i:] {
			if lines.High = max(lines.High, (c.High+tilert.LineBytes-1)&^(tilert.LineBytes-1)); lines.Bytes() > most {
				break
			}
			saving += c.saving
			if net := saving - openings*float32(pinCycles+lines.Bytes()/tilert.LineBytes*pinLineCycles); net > gain {
				chosen, window, gain = all[i:i+j+1], lines, net
			}
		}
	}
	return chosen, window, gain
}

// pin opens the window before the loop, and sends accesses to it. It counts those that need no check.
func pin(c *pass.Context, a *loop.Analysis, checkpoint *ir.Value, calls []*ir.Value, chosen []candidate, window footprint.Span, end int32) (unchecked int) {
	at, mayGuess := ir.Before(checkpoint), c.MayAssume(checkpoint, ir.InWindow)
	c.Assume(checkpoint, at.Op(op.I32GeU, at.Add(ir.MemorySize, op.I32), at.I32((window.High-1)>>16+1)), ir.ArraysInBounds)

	expected, inWindow, written := &ir.Window{Base: uint32(window.Low), Bytes: uint32(window.Bytes()), At: uint32(end) - uint32(window.Bytes())}, at.I32(1), int64(0)
	toTile := end - int32(window.High)
	var raw []tileAccess
	for _, access := range chosen {
		v := access.value
		if v.Kind == ir.Store {
			written = 1
		}
		// Its operand must not wrap below zero either.
		lowest := max(window.Low, int64(v.Imm))
		if room := window.High - lowest - access.reach.Bytes(); access.bounded && room >= 0 && (mayGuess || access.symbols.IsConst()) {
			first := access.symbols.Plus(1, loop.Linear{Const: int32(access.reach.Low - lowest)})
			inWindow = and(at, inWindow, at.Op(op.I32LeU, first.Emit(at, nil), at.I32(room)))
			address := loop.Opaque(v.Args[0])
			if x := a.At(v.Args[0], v.Block); !slices.ContainsFunc(x.Terms, func(t loop.Term) bool { return t.Loop != nil }) {
				address = x
			} else if operand := v.Args[0]; operand.Is(op.I32Add) && operand.Args[1].Kind == ir.Const {
				address = loop.Opaque(operand.Args[0]).Plus(1, formOf(operand.Args[1]))
			}
			address.Const += int32(v.Imm) + toTile
			raw = append(raw, tileAccess{v, 0, address, int32(window.Low) + toTile})
		} else if int64(v.Imm)+int64(v.Op.Info().Width) <= window.High {
			v.Window = expected
		}
	}
	c.Assume(checkpoint, inWindow, ir.InWindow)
	open := func(before *ir.Value) {
		at := ir.Before(before)
		Intrinsic(at, tilert.Pin, op.None, at.I32(window.Low), at.I32(window.Bytes()), at.I32(written))
	}
	open(checkpoint.Block.Terminator())
	for _, call := range calls {
		after := call.Block.Values[slices.Index(call.Block.Values, call)+1:]
		open(after[slices.IndexFunc(after, func(v *ir.Value) bool { return v.Kind != ir.Result })])
	}
	makeRaw(a.Writer(), raw, nil)
	return len(raw)
}
