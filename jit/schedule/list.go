package schedule

import (
	"math"

	"github.com/rawvm/rawvm/target/mesh"
)

// lookahead bounds how far past its oldest operation a tile looks, which keeps huge graphs linear.
const lookahead = 256

const never = math.MaxInt32

// task is what the scheduler knows of one node.
type task struct {
	users, followers []int32
	// urgency is the length of the longest path from the node to the end.
	urgency int32
	// waits counts operands and predecessors that its tile has yet to see; from then on it can start at earliest.
	waits, earliest int32
	// remote is the tiles that need the value and do not start with it.
	remote TileSet
	done   bool
}

type tile struct {
	// queue is its operations in source order; those before admitted are in view, those before oldest done.
	queue            []int32
	oldest, admitted int
	ready, sends     []int32
	dividers         [mesh.NumDividers]int32
	live             [numFiles]int
	// waste is what has been risked since the last exit.
	waste int32
}

type scheduler struct {
	*Graph
	network
	tasks []task
	tiles []tile
	// uses counts for each value and tile the readers still to come; a kept value always has one more.
	uses    []int32
	pending int
	now     int32
	// lastExit is when the latest exit was passed.
	lastExit int32
	out      *Timetable
}

// Schedule orders the graph.
func (g *Graph) Schedule() *Timetable {
	n := g.Shape.Tiles()
	s := &scheduler{
		Graph: g,
		tasks: make([]task, len(g.Nodes)),
		tiles: make([]tile, n),
		uses:  make([]int32, len(g.Nodes)*n),
		out:   &Timetable{Tiles: make([][]Step, n)},
	}
	s.out.End = Times{make([]int32, n), make([]int32, n), make([]int32, len(g.Nodes))}
	if g.Start != nil {
		copy(s.out.End.Tiles, g.Start.Tiles)
		copy(s.out.End.Switches, g.Start.Switches)
	}
	s.initNetwork()
	s.link()
	s.rank()
	s.supplyInputs()
	for ; s.pending > 0; s.now++ {
		for t := range s.tiles {
			if s.out.End.Tiles[t] <= s.now {
				s.stepTile(t)
			}
		}
		s.stepSwitches()
	}
	for _, at := range s.out.End.Tiles {
		s.out.Cycles = max(s.out.Cycles, at)
	}
	for v, keep := range g.Keep {
		if keep != 0 {
			s.out.Cycles = max(s.out.Cycles, s.out.End.Values[v])
		}
	}
	doubt := int32(0)
	for i := range g.Nodes {
		doubt = max(doubt, g.Nodes[i].Doubt)
	}
	s.charge(s.out.Cycles, doubt)
	return s.out
}

// charge adds to the expected time the cycles since the last exit.
func (s *scheduler) charge(until, doubt int32) {
	s.out.Expected += int64(until-s.lastExit) * int64(Certain-doubt)
	s.lastExit = until
}

func (s *scheduler) usesOn(v int32, t int) *int32 { return &s.uses[int(v)*len(s.tiles)+t] }

// link finds each node's users, and the tiles that its value must travel to.
func (s *scheduler) link() {
	for i := range s.Nodes {
		n, node := int32(i), &s.Nodes[i]
		s.tasks[n].remote = s.Keep[n] &^ s.Home[n]
		for t := range s.Keep[n].All() {
			*s.usesOn(n, t)++
		}
		if node.Input {
			continue
		}
		t := s.Home[n].First()
		s.tiles[t].queue = append(s.tiles[t].queue, n)
		s.tasks[n].waits = int32(len(node.Operands) + len(node.After) + 1)
		s.pending++
		for _, v := range node.Operands {
			s.tasks[v].users = append(s.tasks[v].users, n)
			s.tasks[v].remote |= s.Home[n] &^ s.Home[v]
			*s.usesOn(v, t)++
		}
		for _, v := range node.After {
			s.tasks[v].followers = append(s.tasks[v].followers, n)
		}
	}
	for t := range s.tiles {
		s.admit(t)
	}
}

func (s *scheduler) rank() {
	for n := len(s.Nodes) - 1; n >= 0; n-- {
		task, node := &s.tasks[n], &s.Nodes[n]
		task.urgency = node.Latency
		for _, u := range task.users {
			path := node.Latency + s.tasks[u].urgency
			if s.Home[n]&s.Home[u] == 0 {
				path += s.Shape.Transit(s.Home[n].First(), s.Home[u].First())
			}
			task.urgency = max(task.urgency, path)
		}
		for _, u := range task.followers {
			task.urgency = max(task.urgency, node.Issue+s.tasks[u].urgency)
		}
		for range task.remote.All() {
			s.pending++
		}
	}
}

func (s *scheduler) supplyInputs() {
	for i := range s.Nodes {
		if !s.Nodes[i].Input {
			continue
		}
		at := int32(0)
		if s.Start != nil {
			at = s.Start.Values[i]
		}
		for t := range s.Home[i].All() {
			s.define(int32(i), t, at)
		}
	}
}

// admit brings operations into view as older ones are done.
func (s *scheduler) admit(t int) {
	tile := &s.tiles[t]
	for tile.oldest < len(tile.queue) && s.tasks[tile.queue[tile.oldest]].done {
		tile.oldest++
	}
	for ; tile.admitted < min(tile.oldest+lookahead, len(tile.queue)); tile.admitted++ {
		s.release(tile.queue[tile.admitted], t, 0)
	}
}

func (s *scheduler) release(n int32, t int, at int32) {
	task := &s.tasks[n]
	task.earliest = max(task.earliest, at)
	if task.waits--; task.waits == 0 {
		s.tiles[t].ready = append(s.tiles[t].ready, n)
	}
}

// define puts a value in a register of tile t.
func (s *scheduler) define(v int32, t int, at int32) {
	task := &s.tasks[v]
	s.out.End.Values[v] = max(s.out.End.Values[v], at)
	if task.remote != 0 && t == s.Home[v].First() {
		task.earliest = at
		s.tiles[t].sends = append(s.tiles[t].sends, v)
		*s.usesOn(v, t)++
	}
	if *s.usesOn(v, t) > 0 {
		s.tiles[t].live[s.Nodes[v].File]++
	}
	for _, u := range task.users {
		if s.Home[u].Has(t) {
			s.release(u, t, at)
		}
	}
}

func (s *scheduler) read(v int32, t int) {
	uses := s.usesOn(v, t)
	if *uses--; *uses == 0 {
		s.tiles[t].live[s.Nodes[v].File]--
	}
}

// writesPort reports whether an operation's result is wanted only on other tiles, and can go straight there.
func (s *scheduler) writesPort(n int32, t int) bool {
	return s.tasks[n].remote != 0 && s.Nodes[n].WritesPort && *s.usesOn(n, t) == 0
}

func (s *scheduler) canIssue(n int32, t int) bool {
	node := &s.Nodes[n]
	return s.tasks[n].earliest <= s.now &&
		(node.Divider == mesh.NoDivider || s.tiles[t].dividers[node.Divider] <= s.now) &&
		(!s.writesPort(n, t) || s.canSend(t)) &&
		!s.crowds(n, t)
}

// crowds reports whether an operation should wait for a register. The oldest never does, so at worst the
// schedule falls back to source order.
func (s *scheduler) crowds(n int32, t int) bool {
	tile, file := &s.tiles[t], s.Nodes[n].File
	if file == NoFile || tile.live[file] < s.Registers[file] || n == tile.queue[tile.oldest] {
		return false
	}
	for _, v := range s.Nodes[n].Operands {
		if s.Nodes[v].File == file && *s.usesOn(v, t) == 1 {
			return false
		}
	}
	return true
}

// surest is the least doubt of an operation that tile t can issue.
func (s *scheduler) surest(t int) int32 {
	doubt := int32(Certain)
	for _, n := range s.tiles[t].ready {
		if s.Nodes[n].Doubt < doubt && s.canIssue(n, t) {
			if doubt = s.Nodes[n].Doubt; doubt == 0 {
				break
			}
		}
	}
	return doubt
}

// stepTile issues the most urgent thing that tile t can do in this cycle.
func (s *scheduler) stepTile(t int) {
	tile := &s.tiles[t]
	best, urgency, index := Step{Node: NoNode}, int32(-1), 0
	surest := s.surest(t)
	for i, n := range tile.ready {
		u := s.tasks[n].urgency
		if (u > urgency || u == urgency && n < best.Node) && s.Nodes[n].Doubt-surest <= s.Daring-tile.waste && s.canIssue(n, t) {
			best, urgency, index = Step{Kind: Run, Node: n, FromPort: NoNode}, u, i
		}
	}
	if len(tile.sends) > 0 && s.canSend(t) {
		for i, v := range tile.sends {
			if u := s.tasks[v].urgency - s.Nodes[v].Latency; u >= urgency && s.tasks[v].earliest <= s.now &&
				(best.Kind != Send || u > urgency) {
				best, urgency, index = Step{Kind: Send, Node: v}, u, i
			}
		}
	}
	if v, u := s.arrival(t); v != NoNode && u >= urgency {
		s.take(v, t)
		return
	}
	switch {
	case best.Node == NoNode:
	case best.Kind == Send:
		tile.sends = append(tile.sends[:index], tile.sends[index+1:]...)
		s.read(best.Node, t)
		s.send(best.Node, t, s.now+1)
		s.record(best, t, 1)
	default:
		tile.ready[index] = tile.ready[len(tile.ready)-1]
		tile.ready = tile.ready[:len(tile.ready)-1]
		if tile.waste += s.Nodes[best.Node].Doubt - surest; s.Nodes[best.Node].IsExit {
			tile.waste = 0
			s.charge(s.now+1, s.Nodes[best.Node].Doubt)
		}
		s.run(best, t)
	}
}

// take reads the word at the port: as an operand if its only reader can issue now, else into a register.
func (s *scheduler) take(v int32, t int) {
	s.inboxes[t].pop()
	s.pending--
	if *s.usesOn(v, t) == 1 {
		for _, u := range s.tasks[v].users {
			if s.Home[u].Has(t) && s.Nodes[u].ReadsPort && s.tasks[u].waits == 1 && s.canIssue(u, t) {
				s.run(Step{Kind: Run, Node: u, FromPort: v}, t)
				return
			}
		}
	}
	s.define(v, t, s.now+1)
	s.record(Step{Kind: Receive, Node: v}, t, 1)
}

func (s *scheduler) run(step Step, t int) {
	n, node := step.Node, &s.Nodes[step.Node]
	s.tasks[n].done = true
	s.pending--
	for _, v := range node.Operands {
		if v != step.FromPort {
			s.read(v, t)
		}
	}
	result := s.now + node.Latency
	s.tiles[t].dividers[node.Divider] = result
	if step.ToPort = s.writesPort(n, t); step.ToPort {
		s.send(n, t, result)
	} else {
		s.define(n, t, result)
	}
	for _, u := range s.tasks[n].followers {
		s.release(u, t, 0)
	}
	s.admit(t)
	s.record(step, t, node.Issue)
}

func (s *scheduler) record(step Step, t int, cycles int32) {
	s.out.Tiles[t] = append(s.out.Tiles[t], step)
	s.out.End.Tiles[t] = s.now + cycles
}
