package sim

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rawvm/rawvm/target/mesh"
)

func (s *Sim) isDeadlocked() bool { return s.sweep() == never && s.dram.due == never }

// lastActivity is the cycle after the last in which any part did something.
func (s *Sim) lastActivity() int64 {
	last := max(s.now, s.dram.clock)
	for i := range s.tiles {
		last = max(last, s.tiles[i].clock, s.switches[i].clock)
	}
	return last
}

// deadlock lists what each tile that is on, and each switch that has not halted, waits for.
func (s *Sim) deadlock() error {
	var text strings.Builder
	for i := range s.tiles {
		if t := &s.tiles[i]; t.on {
			fmt.Fprintf(&text, "\n  %v at %s waits for %s", &t.part, t.describe(t.pc), t.need())
		}
		if r := &s.switches[i]; r.running {
			fmt.Fprintf(&text, "\n  %v at %s waits for %s", &r.part, r.describe(r.pc), r.need())
		}
	}
	if text.Len() == 0 {
		return errors.New("deadlock: every tile is off")
	}
	return fmt.Errorf("deadlock at cycle %d:%s", s.now, text.String())
}

func (t *tile) need() string {
	switch in := &t.sim.code[t.pc]; {
	case in.Kind.IsMessage():
		return fmt.Sprintf("a message from %v", t.blocker)
	case in.Kind == mesh.Route:
		return "its switch to halt"
	case in.takesWord && t.in.isEmpty():
		return "a word from its switch"
	}
	return "room to send a word to its switch"
}

func (r *router) need() string {
	for _, from := range r.sim.switchCode[r.pc].sources() {
		if r.in[from].isEmpty() {
			return fmt.Sprintf("a word from %v", r.blocker)
		}
	}
	return fmt.Sprintf("room to send a word to %v", r.blocker)
}
