package regalloc

// A header fills the registers without knowing how many the body needs for itself. A value that the body then
// evicts unused would be reloaded on every trip for nothing. Estimating the pressure beforehand would have to
// allow for cold paths, Anywhere operands and constants; it is simpler, and exact, to scan the loop and look.
// If some values cost as much as they saved, the scan goes back to the header and leaves them out. It also takes in
// those that the header gave up for a call, but which come round the back edge in a register anyway.

const maxTries = 2

// rescanCredit is how many instructions may be scanned again for each one reached, which keeps deep nests linear.
const rescanCredit = 6

// trial is how to go back to a loop's header.
type trial struct {
	stamp                      int32
	holdings, moves, evictions int
	tries                      int
	admitted                   extent // the values that the header may keep, once tries is above zero
}

// eviction is a live value losing its register to another.
type eviction struct {
	value    VReg
	lastRead int32
	freq     float32
}

// account is what keeping a register's value at a header came to, in frequencies.
type account struct {
	unread   float32 // evictions before any use
	reloaded float32 // on back edges
	unstored float32 // stores that a parameter in a slot would need on back edges
}

type reviewer struct {
	evictions []eviction
	admitted  []VReg
	accounts  [256]account
	absence   []float32 // for each value that the header wants, the frequency of back edges that lack it
	budget    int       // of instructions to scan again
	furthest  int32     // rank reached

	// What the header of homeLoop has in the registers, and the back edges will have to restore.
	homeLoop int32
	homeRegs regSet
	homes    [256]VReg
}

func (a *allocator) setHomes(l int32) {
	a.homeLoop, a.homeRegs = l, regSet{}
	if l == 0 {
		return
	}
	for _, h := range within(a.holdings, a.blocks[a.loops[l].header].entry) {
		a.homeRegs.add(h.reg)
		a.homes[h.reg], a.values[h.value].home = h.value, h.reg
	}
}

func (a *allocator) isAtHome(v VReg) bool {
	r := a.values[v].home
	return a.homeRegs.has(r) && a.homes[r] == v
}

func (a *allocator) noteEviction(v VReg, freq float32) {
	if a.blocks[a.block].depth > 0 {
		a.evictions = append(a.evictions, eviction{v, a.values[v].lastRead, freq})
	}
}

func (a *allocator) startTrial(l *loop) {
	l.stamp, l.holdings, l.moves, l.evictions = a.stamp, len(a.holdings), len(a.moves), len(a.evictions)
	a.setHomes(l.parent)
}

// rankAfter is the rank to scan next: the one after, or the header of a loop that has just ended badly.
func (a *allocator) rankAfter(rank int32) int32 {
	if block := &a.f.Blocks[a.order[rank]]; rank > a.furthest {
		a.furthest = rank
		a.budget += rescanCredit * int(block.End-block.First)
	}
	for n := a.blocks[a.order[rank]].loop; n != 0 && a.loops[n].ranks.end == rank+1; n = a.loops[n].parent {
		l := &a.loops[n]
		if l.tries == maxTries || l.evictions == len(a.evictions) && l.callFreq == 0 || a.budget < int(l.instrs) || !a.review(n) {
			continue
		}
		l.tries++
		a.budget -= int(l.instrs)
		a.holdings, a.moves, a.evictions = a.holdings[:l.holdings], a.moves[:l.moves], a.evictions[:l.evictions]
		return l.ranks.first
	}
	return rank + 1
}

// review says whether the header of loop n should keep other values, and if so lists them.
func (a *allocator) review(n int32) bool {
	l := &a.loops[n]
	entry := within(a.holdings, a.blocks[l.header].entry)
	a.setHomes(n)
	a.block = none // the registers no longer hold what the last block left
	a.wantAtStart(l.header)
	backFreq := a.settleAccounts(l, entry)
	first := len(a.admitted)
	for _, h := range entry {
		account, saving := a.accounts[h.reg], l.entryFreq
		if d := a.demandFor(h.value); l.uses(d) {
			saving = float32(d.chance*backFreq) - account.unread
		}
		if account.unread == 0 {
			saving += account.unstored
		}
		if cost := max(account.reloaded, account.unread); cost == 0 || cost < nearly*saving {
			a.admitted = append(a.admitted, h.value)
		}
	}
	changed := len(a.admitted)-first < len(entry)
	for k := range a.wanted {
		d := &a.wanted[k]
		if l.tries == 0 && l.uses(d) && !a.isAtHome(d.value) && a.absence[k]+l.entryFreq < nearly*d.chance*backFreq {
			a.admitted = append(a.admitted, d.value)
			changed = changed || l.callFreq > 0
		}
	}
	if !changed {
		a.admitted = a.admitted[:first]
		return false
	}
	l.admitted = since(a.admitted, first)
	return true
}

// settleAccounts fills in accounts and absence, and returns the frequency of the back edges.
func (a *allocator) settleAccounts(l *loop, entry []holding) (backFreq float32) {
	a.absence = zeroed(a.absence, len(a.wanted))
	for _, h := range entry {
		a.accounts[h.reg] = account{}
	}
	for _, e := range a.evictions[l.evictions:] {
		if e.lastRead < l.stamp && a.isAtHome(e.value) {
			a.accounts[a.values[e.value].home].unread += e.freq
		}
	}
	a.budget -= (len(a.evictions) - l.evictions) / 16
	for _, p := range a.preds.of(l.header) {
		pred := &a.blocks[p]
		if pred.rank < l.ranks.first || pred.rank >= l.ranks.end {
			continue
		}
		a.restore(p)
		backFreq += pred.freq
		for k, d := range a.wanted {
			if a.values[a.passedFrom(p, l.header, d.value)].reg == noReg {
				a.absence[k] += pred.freq
			}
		}
		for _, h := range entry {
			v := a.passedFrom(p, l.header, h.value)
			switch val, passed := &a.values[v], v != h.value; {
			case passed && (val.constant || val.reg != noReg && !val.saved):
				a.accounts[h.reg].unstored += pred.freq
			case val.reg == noReg:
				a.accounts[h.reg].reloaded += pred.freq
			}
		}
	}
	return backFreq
}
