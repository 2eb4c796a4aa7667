package sim

import "github.com/rawvm/rawvm/target/mesh"

// fifo is one direction of a link of the static network.
type fifo struct {
	// slots is a ring. A full slot's time is the cycle from which its word can be taken, and an empty one's the
	// cycle from which it can be filled.
	slots              []fifoSlot
	head, tail, length int
	producer, consumer *part
	words              uint64 // ever pushed
	number             int    // in sim.fifos
}

type fifoSlot struct {
	word uint64
	time int64
}

func (f *fifo) isEmpty() bool { return f.length == 0 }

// wrap brings back an index that is less than one turn past the end of the ring.
func (f *fifo) wrap(i int) int {
	if i >= len(f.slots) {
		return i - len(f.slots)
	}
	return i
}

// arrival is the cycle from which a word can be taken, or never as yet.
func (f *fifo) arrival() int64 {
	if f.isEmpty() {
		return never
	}
	return f.slots[f.head].time
}

// vacancy is the cycle from which a word can be put, or never as yet.
func (f *fifo) vacancy() int64 {
	if f.length == len(f.slots) {
		return never
	}
	return f.slots[f.tail].time
}

func (f *fifo) push(word uint64, arrival int64) {
	f.slots[f.tail] = fifoSlot{word, arrival}
	f.tail = f.wrap(f.tail + 1)
	f.length++
	f.words++
	f.producer.signal(f.consumer)
}

func (f *fifo) pop(cycle int64) uint64 {
	slot := &f.slots[f.head]
	slot.time = cycle + 1
	f.head = f.wrap(f.head + 1)
	f.length--
	f.consumer.signal(f.producer)
	return slot.word
}

func (f *fifo) empty() {
	clear(f.slots)
	f.head, f.tail, f.length = 0, 0, 0
}

// connect makes the links: two between each tile and its switch, and two between neighbouring switches.
func (s *Sim) connect() {
	m := &s.machine
	s.fifos = make([]fifo, 0, int(mesh.NumLinks)*len(s.tiles))
	slots := make([]fifoSlot, m.FIFODepth*cap(s.fifos))
	link := func(from, to *part) *fifo {
		n := len(s.fifos)
		s.fifos = append(s.fifos, fifo{slots: slots[n*m.FIFODepth:][:m.FIFODepth], producer: from, consumer: to, number: n})
		return &s.fifos[n]
	}
	for i := range s.tiles {
		t, r := &s.tiles[i], &s.switches[i]
		t.in, t.out = link(&r.part, &t.part), link(&t.part, &r.part)
		r.out[mesh.Tile], r.in[mesh.Tile] = t.in, t.out
		r.links = 1 << mesh.Tile
		for l := mesh.North; l <= mesh.West; l++ {
			dx, dy := l.Step()
			if x, y := r.x+dx, r.y+dy; x >= 0 && x < m.Width && y >= 0 && y < m.Height {
				neighbour := &s.switches[y*m.Width+x]
				r.out[l] = link(&r.part, &neighbour.part)
				neighbour.in[l.Opposite()] = r.out[l]
				r.links |= 1 << l
			}
		}
	}
}

// route is a switch instruction, with the links that it takes from and puts to listed.
type route struct {
	mesh.SwitchInstr
	from, to       [mesh.NumLinks - 1]mesh.Link
	numFrom, numTo uint8
	links          uint8 // a bit for each of either
}

func (r *route) sources() []mesh.Link { return r.from[:r.numFrom] }

func (r *route) destinations() []mesh.Link { return r.to[:r.numTo] }

func decodeRoute(in mesh.SwitchInstr) (route, error) {
	r := route{SwitchInstr: in}
	if err := in.Validate(); err != nil {
		return r, err
	}
	sources := 1 << in.Cond
	for _, from := range in.From {
		sources |= 1 << from
	}
	for l := mesh.North; l < mesh.NumLinks; l++ {
		if sources>>l&1 != 0 {
			r.from[r.numFrom] = l
			r.numFrom++
			r.links |= 1 << l
		}
		if in.From[l] != mesh.NoLink {
			r.to[r.numTo] = l
			r.numTo++
			r.links |= 1 << l
		}
	}
	return r, nil
}

// router is a switch.
type router struct {
	part
	pc      int32
	running bool
	links   uint8 // a bit for each link that leads somewhere
	in, out [mesh.NumLinks]*fifo
	cache   codeCache
}

func (r *router) init(s *Sim, number int) {
	r.part.init(s, number)
	r.router = r
	r.halt()
}

// halt blocks the switch on its tile. The tile's words signal it too, so step looks at running.
func (r *router) halt() {
	r.running = false
	r.block(&r.sim.tiles[r.number].part)
}

// haltedFrom is the cycle from which the switch can be started, or never as yet.
func (r *router) haltedFrom() int64 {
	if r.running {
		return never
	}
	return r.clock
}

func (r *router) allocate() {
	if m := &r.sim.machine; r.cache.tags == nil {
		r.cache.init(m, make([]int32, cacheLines(m)))
	}
}

func (r *router) start(pc int32, cycle int64) {
	r.allocate()
	r.pc, r.clock, r.running = pc, cycle, true
	r.sim.wake(&r.part)
}

func (r *router) reset() {
	r.halt()
	r.clock = min(r.clock, r.sim.now)
	r.cache.abandonFill()
}

// awaitFrom waits until a cycle that another part supplies, and reports whether that comes within the switch's turn.
func (r *router) awaitFrom(source *part, cycle int64) bool {
	if cycle = max(cycle, r.clock); cycle < r.sim.until {
		r.clock = cycle
		return true
	}
	if r.due = cycle; cycle == never {
		r.block(source)
	}
	return false
}

// step makes all the moves of the next instruction in the first cycle that has a word on each link that it takes
// from, and room on each that it puts to.
func (r *router) step() bool {
	s := r.sim
	if !r.running {
		r.halt()
		return false
	}
	if !r.awaitFrom(nil, r.clock) {
		return false
	}
	if uint(r.pc) >= uint(len(s.switchCode)) {
		return r.refuse("there is no code at this address")
	}
	if !r.cache.isReady(r.pc) {
		if !r.awaitFrom(&s.dram.part, r.cache.fill(&r.part, r.pc)) {
			return false
		}
		r.cache.filling = false
	}
	in := &s.switchCode[r.pc]
	if in.links&^r.links != 0 {
		return r.refuse("a link leads off the mesh")
	}
	for _, l := range in.sources() {
		if f := r.in[l]; !r.awaitFrom(f.producer, f.arrival()) {
			return false
		}
	}
	for _, l := range in.destinations() {
		if f := r.out[l]; !r.awaitFrom(f.consumer, f.vacancy()) {
			return false
		}
	}

	var words [mesh.NumLinks]uint64
	for _, l := range in.sources() {
		words[l] = r.in[l].pop(r.clock)
	}
	r.clock++
	for _, l := range in.destinations() {
		r.out[l].push(words[in.From[l]], r.clock)
	}
	r.pc++
	switch in.Control {
	case mesh.Goto:
		r.pc = in.Target
	case mesh.GotoIf, mesh.GotoIfZero:
		taken := (words[in.Cond] != 0) == (in.Control == mesh.GotoIf)
		if taken {
			r.pc = in.Target
		}
		if taken != in.Likely {
			r.clock += int64(s.machine.BranchPenalty)
		}
	case mesh.Stop:
		r.stop()
	}
	return true
}

func (r *router) stop() {
	r.halt()
	r.signal(&r.sim.tiles[r.number].part)
}

func (r *router) refuse(why string) bool {
	r.fault(r.pc, "%s", why)
	r.clock++
	r.stop()
	return false
}
