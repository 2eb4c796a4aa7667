package region

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rawvm/rawvm/internal/bytecode"
)

// The limits on inlining and devirtualising.
const (
	// growth is by how many callees of the largest size a region may grow, beyond half its own size.
	growth = 4
	// maxDepth bounds the frames of a snapshot, and the recursion of planning and building.
	maxDepth = 5
	// maxCalls bounds the calls so treated in a region, each of which costs a scan of its block.
	maxCalls = 256
	// coldCode is how many times larger than its hot part a callee may be, and still be looked at.
	coldCode = 8
	// fullSizeFrequency is how often for each entry to the region a call must run to have a callee of the
	// largest size inlined. A rarer one is allowed less in proportion.
	fullSizeFrequency = 2
	// usualShare is the share of an indirect call that a target must have to be called directly.
	usualShare = 0.8
	// A callee may be wholeNest times the largest size, and the region grow by as much, if that makes a nest whole:
	// it has loops, and usualShare of its calls come from one place, on at least half the trips of a loop.
	wholeNest = 16
)

type callPlanner struct {
	*Planner
	Request
	plan    *Plan
	surveys map[uint32]*survey
	// limit bounds the region's instructions, and nestLimit how far large callees can move that.
	limit, nestLimit int
	treated          int
}

// site is a call that has run count times, which is frequency times for each entry to the region.
type site struct {
	in        *body
	pc        uint32
	frequency float32
	count     uint64
	looping   bool
}

// loopsThrough reports whether a block runs on at least half the trips of a loop of the region.
func (b *body) loopsThrough(i int32, bodyLoops bool) bool {
	if loop := b.blocks[i].loop; loop >= 0 {
		return 2*b.visits[i] >= b.visits[b.headers[loop]]
	}
	return bodyLoops && 2*b.visits[i] >= b.entries
}

func (c *callPlanner) logf(format string, args ...any) {
	if c.Log != nil {
		c.Log(fmt.Sprintf(format, args...))
	}
}

// visit decides on the calls of a body that have run, the most frequent first. stack lists the functions that
// it is inlined in, and then its own. looping says that the body is entered on most trips of a loop.
func (c *callPlanner) visit(b *body, stack []uint32, looping bool) {
	var sites []site
	for _, i := range b.order {
		for pc := b.blocks[i].first; pc < b.blocks[i].end && b.visits[i] > 0; pc++ {
			if kind := b.code.Code[pc].Kind; kind == bytecode.Call || kind == bytecode.CallIndirect && c.Devirtualize {
				sites = append(sites, site{b, pc, b.scale * b.frequency(i), b.visits[i], b.loopsThrough(i, looping)})
			}
		}
	}
	slices.SortStableFunc(sites, func(x, y site) int { return cmp.Compare(y.frequency, x.frequency) })
	for _, s := range sites {
		if c.treated >= maxCalls {
			return
		}
		var callees []call
		if in := &b.code.Code[s.pc]; in.Kind == bytecode.CallIndirect {
			callees = c.guess(s, stack)
		} else if inlined := c.inline(uint32(in.Imm), s, stack); inlined != nil {
			callees = []call{{callee: uint32(in.Imm), inlined: inlined}}
		} else if spares := c.summary(uint32(in.Imm)); spares != 0 {
			callees = []call{{callee: uint32(in.Imm), spares: spares}}
		}
		if callees == nil {
			continue
		}
		if b.calls == nil {
			b.calls = map[uint32][]call{}
		}
		b.calls[s.pc] = callees
		c.treated++
	}
}

// guess picks the targets that the indirect call at a pc tests for: any that is inlined, and a usual one.
func (c *callPlanner) guess(at site, stack []uint32) (callees []call) {
	code, pc := at.in.code, at.pc
	index, m := code.Code[pc].C, c.program.Module
	seen := c.profile(code.Index).IndirectCalls[index]
	total := seen.Others
	for _, n := range seen.Counts {
		total += n
	}
	for left := total; slices.Max(seen.Counts[:]) > 0; {
		n := slices.Max(seen.Counts[:])
		i := slices.Index(seen.Counts[:], n)
		callee, share := seen.Funcs[i], float32(n)/float32(total)
		if seen.Counts[i] = 0; m.Types[m.Funcs[callee].Type].Canonical != code.IndirectCalls[index].Type {
			continue
		}
		part := site{at.in, pc, at.frequency * share, n, at.looping && share >= usualShare}
		if inlined := c.inline(callee, part, stack); inlined != nil || share >= usualShare {
			c.logf("the indirect call in %s at pc %d goes to %s %d times of %d", m.FuncName(code.Index), pc, m.FuncName(callee), n, total)
			callees = append(callees, call{callee, float32(n) / float32(left), c.Speculate && n == left, inlined, c.summary(callee)})
			left -= n
		}
	}
	if callees == nil {
		c.logf("the indirect call in %s at pc %d has no usual target", m.FuncName(code.Index), pc)
	}
	return callees
}

// inline returns a body for a call, or nil to leave it a call.
func (c *callPlanner) inline(callee uint32, at site, stack []uint32) *body {
	if c.InlineSize == 0 || callee < c.program.Module.ImportedFuncs {
		return nil
	}
	allowed := int(float32(c.InlineSize) * min(at.frequency/fullSizeFrequency, 1))
	s, obstacle := c.candidate(callee, allowed, c.limit, stack)
	if s == nil && c.completesNest(callee, at) {
		if s, obstacle = c.candidate(callee, wholeNest*c.InlineSize, c.nestLimit, stack); s != nil {
			c.limit = min(c.limit+s.instructions, c.nestLimit)
		}
	}
	if s == nil {
		if c.Log != nil {
			c.logf("does not inline %s: %s", c.program.Module.FuncName(callee), obstacle)
		}
		return nil
	}
	c.logf("inlines %s, %d instructions, called %.3g times for each entry", c.program.Module.FuncName(callee), s.instructions, at.frequency)
	c.plan.Inlined++
	inlined := c.plan.add(s, at.frequency)
	at.in.inlined = append(at.in.inlined, inlined)
	c.visit(inlined, append(stack, callee), at.looping)
	return inlined
}

// completesNest reports whether a callee's loops belong to a loop around a call.
func (c *callPlanner) completesNest(callee uint32, at site) bool {
	profile := c.profile(callee)
	if !at.looping || profile == nil || float32(at.count) < usualShare*float32(profile.Calls) {
		return false
	}
	return slices.ContainsFunc(profile.Trips, func(trips uint64) bool { return trips > 2*profile.Calls })
}

// candidate surveys a callee, or says what stands in the way of inlining it.
func (c *callPlanner) candidate(callee uint32, allowed, limit int, stack []uint32) (s *survey, obstacle string) {
	const tooLarge = "it is too large for how often it is called"
	switch profile := c.profile(callee); {
	case profile == nil || profile.Calls == 0:
		return nil, "it has no profile"
	case slices.Contains(stack, callee):
		return nil, "it is recursive"
	case len(stack) >= maxDepth:
		return nil, "calls are inlined too deeply"
	}
	if code, err := c.program.Func(callee); err != nil || len(code.Code) > coldCode*allowed {
		return nil, tooLarge
	}
	if s = c.surveys[callee]; s == nil {
		var err error
		if s, err = c.count(callee); err != nil {
			return nil, err.Error()
		}
		s.cover(WholeFunction, c.Speculate)
		c.surveys[callee] = s
	}
	switch {
	case s.instructions > allowed:
		return nil, tooLarge
	case !s.returns:
		return nil, "it has never returned"
	case c.plan.Instructions+s.instructions > limit:
		return nil, "the region has grown enough"
	}
	return s, ""
}
