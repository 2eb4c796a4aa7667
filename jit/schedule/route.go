package schedule

import "github.com/rawvm/rawvm/target/mesh"

// word is a value on its way to some tiles, which can be taken from its FIFO at a cycle.
type word struct {
	node, at int32
	to       TileSet
}

type fifo []word

func (f *fifo) pop() { *f = (*f)[:copy(*f, (*f)[1:])] }

// network is the static network while a graph is being scheduled. Words go along their row first and then
// along a column, splitting where their destinations part. No cycle of waiting links can form that way.
type network struct {
	links   [][mesh.NumLinks]fifo // into each switch
	inboxes []fifo                // into each tile
	// beyond is the tiles that each switch reaches through each link.
	beyond [][mesh.NumLinks]TileSet
	// busy is the switches that hold a word.
	busy TileSet
}

// towards is the link by which a word leaves one tile's switch for another tile.
func (s Shape) towards(from, to int) mesh.Link {
	switch dx := to%s.Width - from%s.Width; {
	case dx > 0:
		return mesh.East
	case dx < 0:
		return mesh.West
	case to > from:
		return mesh.South
	case to < from:
		return mesh.North
	default:
		return mesh.Tile
	}
}

// Broadcast is the instruction with which a tile's switch does its part in carrying a word from the first tile
// to all others. Its Cond is the link on which the word arrives.
func (s Shape) Broadcast(tile int) mesh.SwitchInstr {
	in := mesh.SwitchInstr{Cond: mesh.North}
	switch {
	case tile == 0:
		in.Cond = mesh.Tile
	case tile < s.Width:
		in.Cond = mesh.West
	}
	if tile != 0 {
		in.From[mesh.Tile] = in.Cond
	}
	if tile < s.Width-1 {
		in.From[mesh.East] = in.Cond
	}
	if tile+s.Width < s.Tiles() {
		in.From[mesh.South] = in.Cond
	}
	return in
}

func (s *scheduler) initNetwork() {
	n := len(s.tiles)
	s.links = make([][mesh.NumLinks]fifo, n)
	s.inboxes = make([]fifo, n)
	s.beyond = make([][mesh.NumLinks]TileSet, n)
	s.out.Switches = make([][]mesh.SwitchInstr, n)
	for from := range n {
		for to := range n {
			s.beyond[from][s.Shape.towards(from, to)] |= Only(to)
		}
	}
}

func (s *scheduler) canSend(t int) bool { return len(s.links[t][mesh.Tile]) < s.FIFODepth }

func (s *scheduler) send(v int32, t int, result int32) {
	s.links[t][mesh.Tile] = append(s.links[t][mesh.Tile], word{v, result + 1, s.tasks[v].remote})
	s.busy |= Only(t)
}

// arrival is the value that tile t can read from its port, and how urgent that is for the words behind it too.
func (s *scheduler) arrival(t int) (v, urgency int32) {
	inbox := s.inboxes[t]
	if len(inbox) == 0 || inbox[0].at > s.now {
		return NoNode, 0
	}
	if len(inbox) == s.FIFODepth {
		return inbox[0].node, never
	}
	for _, w := range inbox {
		for _, u := range s.tasks[w.node].users {
			if s.Home[u].Has(t) {
				urgency = max(urgency, s.tasks[u].urgency+1)
			}
		}
	}
	return inbox[0].node, urgency
}

// outlet is the FIFO that a link of switch t feeds, and the tile that it belongs to.
func (s *scheduler) outlet(t int, link mesh.Link) (*fifo, int) {
	if link == mesh.Tile {
		return &s.inboxes[t], t
	}
	dx, dy := link.Step()
	t += dx + dy*s.Shape.Width
	return &s.links[t][link.Opposite()], t
}

func (s *scheduler) stepSwitches() {
	for t := range s.busy.All() {
		if s.out.End.Switches[t] <= s.now {
			s.stepSwitch(t)
		}
	}
}

// stepSwitch forwards as many words as one instruction can, the most urgent first.
func (s *scheduler) stepSwitch(t int) {
	var instr mesh.SwitchInstr
	var tried [mesh.NumLinks]bool
	for {
		best, urgency, holds := mesh.NoLink, int32(-1), false
		for link := mesh.North; link < mesh.NumLinks; link++ {
			words := s.links[t][link]
			holds = holds || len(words) > 0
			if !tried[link] && len(words) > 0 && words[0].at <= s.now && s.tasks[words[0].node].urgency > urgency {
				best, urgency = link, s.tasks[words[0].node].urgency
			}
		}
		if !holds {
			s.busy &^= Only(t)
		}
		if best == mesh.NoLink {
			break
		}
		tried[best] = true
		s.forward(t, best, &instr)
	}
	if instr != (mesh.SwitchInstr{}) {
		s.out.Switches[t] = append(s.out.Switches[t], instr)
		s.out.End.Switches[t] = s.now + 1
	}
}

// forward adds the first word of a link to instr, if every link that it needs is free and has room.
func (s *scheduler) forward(t int, from mesh.Link, instr *mesh.SwitchInstr) {
	w := s.links[t][from][0]
	for link := mesh.North; link < mesh.NumLinks; link++ {
		if w.to&s.beyond[t][link] == 0 {
			continue
		}
		if outlet, _ := s.outlet(t, link); instr.From[link] != mesh.NoLink || len(*outlet) == s.FIFODepth {
			return
		}
	}
	s.links[t][from].pop()
	for link := mesh.North; link < mesh.NumLinks; link++ {
		if to := w.to & s.beyond[t][link]; to != 0 {
			outlet, next := s.outlet(t, link)
			*outlet = append(*outlet, word{w.node, s.now + 1, to})
			s.busy |= Only(next)
			instr.From[link] = from
		}
	}
}
