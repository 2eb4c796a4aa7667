package sim

// The fast engine runs parts out of step with each other. That cannot change a time or a value, except in two places.
//
// A DRAM port serves requests in order of arrival, so a request is only served once every part that is not blocked
// has been run past its arrival.
//
// A stop shows the whole machine as of one cycle, so no part may get ahead of the next stop. Tile 0, the lead, is
// the one that stops, and it runs first, until it blocks. Then the part that it waits for runs until it has woken the
// lead, and so on down the chain: all that work comes before the lead's next instruction in any order. Everything
// else is left behind, and catches up when the DRAM is needed or the control processor could see it.

type fastEngine struct {
	*Sim
	tuning tuning
	host   host

	// spots is indexed by address. readers has the translations that rely on each block of addresses.
	spots   []spot
	readers map[int32][]*translation
	// careful and lonely are the two sets of regions, and exits has the exits of both.
	careful, lonely mode
	exits           []regionExit
	// tallied is the probe set that regions count in their tallies, or nil.
	tallied *uint64
	// fetchCycles is what a lonely fetch takes at each port, and charged how much of that the lead's stalls show.
	fetchCycles []int64
	// travels is the way from the lead to each port.
	travels []int64
	charged int64

	// leftAt is where a gang left the crew, until that moves on. While the gang is frozen, the crew's structures are stale.
	leftAt  *point
	frozen  *gang
	silence silence
	doubts  int
	// isBehind says that the last run ended at its limit without the crew having caught up.
	isBehind bool
	// looked is the lead's count of instructions when it last looked for a gang, which it does once for each.
	looked int64
	heads  []head
	cut    cut
}

func newFastEngine(s *Sim) *fastEngine {
	e := &fastEngine{
		Sim: s, tuning: usualTuning, readers: map[int32][]*translation{}, lonely: mode{isLonely: true},
		exits: make([]regionExit, noExit+1), looked: -1,
	}
	for i := range s.dram.ports {
		e.travels = append(e.travels, s.dram.travel(&s.tiles[0].part, &s.dram.ports[i]))
		e.fetchCycles = append(e.fetchCycles, s.dram.lonelyFetch(&s.tiles[0].part, i))
	}
	return e
}

// window bounds how far the lead gets ahead, and so how many messages can pile up behind it.
const window = 1 << (tallyBits - 1)

func (e *fastEngine) run() {
	e.grow()
	lead := &e.tiles[0].part
	e.looked = -1
	for start := e.now; start < e.limit; start += window {
		for e.unblock(lead, start+window, 0) && lead.due < min(e.limit, start+window) {
			e.runPart(lead, start+window, nil)
		}
		// Catching up would take the crew out of the cuts that gangs start from, so a silent one stays behind.
		end := min(e.limit, start+window)
		if e.isBehind = len(e.stops) == 0 && lead.blocker == nil && e.silence == silent; e.isBehind {
			for e.dram.due < end {
				e.dram.serve()
			}
		} else if e.catchUp(end); e.isDeadlocked() {
			break
		}
	}
	if len(e.stops) > 0 && e.stops[0].Tile != 0 {
		// The lead was not the one to stop, so parts may be ahead.
		for i := range e.tiles {
			e.limit = max(e.limit, e.tiles[i].clock)
		}
	}
}

// show brings the whole machine to the present, for the control processor to look at or change.
func (s *Sim) show() {
	if e := s.fast; e != nil {
		if e.isBehind {
			e.catchUp(s.now)
		}
		e.isBehind, e.silence = false, unexamined
	}
}

// tile gives the control processor a tile.
func (s *Sim) tile(number int) *tile {
	if number != 0 {
		s.show()
	}
	return &s.tiles[number]
}

// runPart gives a part a turn that ends with the cycle before end, or when it has woken a waiter that is not nil.
func (e *fastEngine) runPart(p *part, end int64, waiter *part) {
	e.until, e.leftAt = min(end, e.limit), nil
	if p.tile != nil {
		e.runTile(p.tile, waiter)
		e.thaw()
		p.tile.sendRequests()
		return
	}
	for (waiter == nil || waiter.blocker != nil) && p.router.step() {
	}
}

// unblock runs what a part waits for until it is woken, and reports whether that happened before end.
// The lead waits for the part, through depth others.
func (e *fastEngine) unblock(p *part, end int64, depth int) bool {
	for p.blocker != nil {
		switch q := p.blocker; {
		case q == &e.dram.part:
			if q.due >= min(end, e.limit) {
				return false
			}
			// No reply comes sooner than this, so neither does the next stop.
			reply := max(p.clock, q.due+int64(e.machine.DRAMLatency))
			if depth == 0 {
				reply += e.calmAt(p.tile.pc)
			}
			e.catchUp(min(end, reply))
		case depth > 2*len(e.tiles) || !e.unblock(q, end, depth+1):
			return false
		case p.blocker == nil:
		case q.due >= min(end, e.limit):
			return false
		case depth == 0 && q.tile != nil && q.due < p.clock:
			// No stop comes before the lead's clock, and a sender that gets that far may have sent much more.
			e.runPart(q, min(end, p.clock), nil)
		default:
			e.runPart(q, end, p)
		}
	}
	return true
}

// catchUp does everything that happens before end.
func (e *fastEngine) catchUp(end int64) {
	for {
		end = min(end, e.limit)
		switch {
		case e.sweep() < end:
			for i := 0; i < len(e.awake); i++ {
				if p := e.awake[i]; p.due < end {
					e.runPart(p, end, nil)
				}
			}
		case e.dram.due < end:
			e.serveBefore(end)
		default:
			return
		}
	}
}

// serveBefore serves requests until end, or until a part that a reply has woken could send another. That is a DRAM
// latency after the request which woke it, so it often finds several of its transfers ended.
func (e *fastEngine) serveBefore(end int64) {
	for seen := len(e.awake); e.dram.due < end; {
		for e.dram.serve(); seen < len(e.awake); seen++ {
			end = min(end, e.awake[seen].due)
		}
	}
}
