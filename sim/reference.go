package sim

// runInLockstep is the reference engine. In each cycle up to the limit, every DRAM port, tile and switch does what
// it can. Parts that are blocked are not visited, and cycles in which all parts wait are skipped.
func (s *Sim) runInLockstep() {
	for cycle := s.now; cycle < s.limit; cycle++ {
		s.until = cycle + 1
		for s.dram.due <= cycle {
			s.dram.serve()
		}
		issued, blocked := false, false
		// A part that is woken now joins the end of the list.
		for i := 0; i < len(s.awake); i++ {
			if p := s.awake[i]; p.due <= cycle && p.step() {
				issued = true
			} else if p.blocker != nil {
				blocked = true
			}
		}
		if blocked || !issued {
			cycle = max(cycle, min(s.sweep(), s.dram.due)-1)
		}
	}
}
