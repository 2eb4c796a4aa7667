// Package profiler holds what the interpreter and compiled code observed, and writes it as pprof.
package profiler

// Func is what the interpreter saw of one function in one instance. Its slices are indexed like the
// tables of the function's bytecode.
type Func struct {
	Calls uint64
	// Trips counts arrivals at each loop's header.
	Trips    []uint64
	Branches []Branch
	// Switches counts how often each entry of each br_table was chosen.
	Switches      [][]uint64
	IndirectCalls []Targets

	// Resumed counts the outcomes, taken and not, of each branch at which compiled code handed a frame back.
	Resumed map[uint32][2]uint64

	// The rest is sampled: the parameters, the locals at each loop's header, and loads and stores by pc.
	Params   Values
	Loops    []Loop
	Accesses map[uint32]*Access
}

// Resume notes that the next outcome of a branch is no fair sample, since compiled code has left for its sake.
func (f *Func) Resume(branch uint32, taken bool) {
	if f.Resumed == nil {
		f.Resumed = map[uint32][2]uint64{}
	}
	counts := f.Resumed[branch]
	if taken {
		counts[0]++
	} else {
		counts[1]++
	}
	f.Resumed[branch] = counts
}

// Loop is what is known of a loop besides its trips.
type Loop struct {
	Values
	// Handovers counts the times that compiled code took it over, and ran trips that were not counted.
	Handovers uint64
}

// Branch is the history of a conditional branch.
type Branch struct {
	// History counts outcomes by the one before: History[before][now], where 1 is taken.
	History [2][2]uint64
	Last    uint8
}

// Record counts an outcome: 1 if the branch was taken, else 0.
func (b *Branch) Record(taken uint8) {
	b.History[b.Last&1][taken]++
	b.Last = taken
}

// Taken is how often the branch jumped.
func (b *Branch) Taken() uint64 { return b.History[0][1] + b.History[1][1] }

// NotTaken is how often the branch fell through.
func (b *Branch) NotTaken() uint64 { return b.History[0][0] + b.History[1][0] }

// Flips is how often an outcome differed from the one before.
func (b *Branch) Flips() uint64 { return b.History[0][1] + b.History[1][0] }

// Targets counts the first few callees of an indirect call, and all others together. An entry of Funcs is in use
// if its count is not zero. Others includes calls into other instances and calls that trapped.
type Targets struct {
	Funcs  [4]uint32
	Counts [4]uint64
	Others uint64
}

// Record counts a call of a function of the same instance.
func (t *Targets) Record(fn uint32) {
	for i := range t.Funcs {
		if t.Funcs[i] == fn || t.Counts[i] == 0 {
			t.Funcs[i] = fn
			t.Counts[i]++
			return
		}
	}
	t.Others++
}
