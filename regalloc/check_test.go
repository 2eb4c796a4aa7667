package regalloc

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func register(n int32) Loc { return Loc{InRegister, n} }
func slot(n int32) Loc     { return Loc{InSlot, n} }

const checked = `
registers 4 1
entry 1:
	entry =&r@0 =n@1 =%v
	call
	jump -> loop(#0)
loop(i) 10:
	op =j^1 i +n !t
	branch j -> latch exit
latch 9:
	jump -> loop(j)
exit 1:
	return &r %v
`

// checkedResult is a correct allocation of checked, written by hand.
func checkedResult() *Result {
	const ref, n, vector, zero = 0, 1, 2, 3
	return &Result{
		Locs: []Loc{
			register(0), register(1), register(5),
			register(0), register(0), register(1), register(2),
			register(0),
			register(0), register(5),
		},
		Moves: []Move{
			{1, ref, register(0), slot(2)}, {1, n, register(1), slot(3)}, {1, vector, register(5), slot(0)},
			{2, n, slot(3), register(1)}, {2, zero, Loc{IsConstant, zero}, register(0)},
			{6, ref, slot(2), register(0)}, {6, vector, slot(0), register(5)},
		},
		SpillWords: 4,
		StackMaps:  []StackMap{{1, []int32{2}}},
	}
}

func TestCheckerNamesTheFault(t *testing.T) {
	l := parse(t, checked)
	if err := Check(l.m, l.f, checkedResult()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fault, want string
		apply       func(r *Result)
	}{
		{"ignored Fixed", "breaks the constraint on v1", func(r *Result) { r.Locs[1] = register(3) }},
		{"ignored Reuse", "breaks the constraint on v5", func(r *Result) { r.Locs[3] = register(3) }},
		{"operand in a slot", "breaks the constraint on v1", func(r *Result) { r.Locs[5] = slot(3) }},
		{"wrong class", "v6 cannot be in r5", func(r *Result) { r.Locs[6] = register(5) }},
		{"operand in the scratch register", "v6 cannot be in r4", func(r *Result) { r.Locs[6] = register(4) }},
		{"temporary on a Use", "v4 is not in r0", func(r *Result) { r.Locs[6] = register(0) }},
		{"temporary on a LateUse", "v1 is not in r1", func(r *Result) { r.Locs[6] = register(1) }},
		{"register kept through a call", "v1 is not in r1", func(r *Result) { r.Moves = slices.Delete(r.Moves, 3, 4) }},
		{"no store", "v1 is not in s3", func(r *Result) { r.Moves = slices.Delete(r.Moves, 1, 2) }},
		{"overlapping slots", "v1 is not in s1", func(r *Result) { r.Moves[1].To, r.Moves[3].From = slot(1), slot(1) }},
		{"small spill area", "cannot be in s3", func(r *Result) { r.SpillWords = 3 }},
		{"slot to slot", "cannot move from s3 to s2", func(r *Result) { r.Moves[3].To = slot(2) }},
		{"unsorted moves", "out of order", func(r *Result) { r.Moves[0].Before = 2 }},
		{"value lost on the back edge", "v1 is not in r1", func(r *Result) {
			r.Moves = slices.Insert(r.Moves, 5, Move{5, 5, register(0), register(1)})
		}},
		{"no stack map", "has no stack map", func(r *Result) { r.StackMaps = nil }},
		{"missed reference", "v0 is not in s2", func(r *Result) { r.StackMaps[0].Slots = nil }},
		{"false reference", "holds no reference", func(r *Result) { r.StackMaps[0].Slots = []int32{2, 3} }},
	} {
		t.Run(c.fault, func(t *testing.T) {
			r := checkedResult()
			c.apply(r)
			expectError(t, Check(l.m, l.f, r), c.want)
		})
	}
}

// runsCorrectly executes an allocation on random numbers along a random path, beside the function itself.
func runsCorrectly(f *Func, r *Result, random *rand.Rand) bool {
	values, machine := make([]uint64, len(f.VRegs)), map[Loc]uint64{}
	for v := range values {
		values[v] = random.Uint64()
		machine[Loc{IsConstant, int32(v)}] = values[v]
	}
	write := func(loc Loc, v VReg, x uint64) {
		if machine[loc] = x; loc.Kind == InSlot && f.VRegs[v].Words == 2 {
			machine[slot(loc.Index+1)] = ^x
		}
	}
	block := f.Blocks[0]
	for range 50 {
		cursor := r.CursorAt(block.First)
		for i := block.First; i < block.End; i++ {
			for _, m := range cursor.MovesBefore(i) {
				write(m.To, m.VReg, machine[m.From])
			}
			for _, role := range []Role{EarlyDef, Use, Def, LateUse} {
				if role == Def && f.Instrs[i].Call {
					for n := range int32(16) {
						delete(machine, register(n))
					}
				}
				for k, o := range f.OperandsOf(i) {
					switch loc := r.LocsOf(f, i)[k]; {
					case o.Role >= Def && (role == o.Role || role == Def && f.Instrs[i].Call):
						values[o.VReg] = random.Uint64()
						write(loc, o.VReg, values[o.VReg])
					case o.Role == role && machine[loc] != values[o.VReg]:
						return false
					}
				}
			}
		}
		if len(block.Succs) == 0 {
			break
		}
		before, args := slices.Clone(values), block.Args
		block = f.Blocks[block.Succs[random.IntN(len(block.Succs))]]
		for k, p := range block.Params {
			values[p] = before[args[k]]
		}
	}
	return true
}

func TestCheckerRejectsWhateverRunsWrongly(t *testing.T) {
	wrong := 0
	for seed := range uint64(programs) {
		random := rand.New(rand.NewPCG(seed, 2))
		m := testMachines[1+random.IntN(3)]
		f := randomFunc(m, seed, 6, 6)
		r := mustAllocate(t, m, f)
		if !runsCorrectly(f, r, random) {
			t.Fatalf("seed %d: the allocation runs wrongly", seed)
		}
		if len(r.Moves) == 0 || len(r.Locs) == 0 {
			continue
		}
		k, step := random.IntN(len(r.Moves)), int32(1-2*random.IntN(2))
		[]func(){
			func() { r.Moves = slices.Delete(r.Moves, k, k+1) },
			func() { slices.Reverse(r.Moves[k:min(k+2, len(r.Moves))]) },
			func() { r.Moves[k].To.Index += step },
			func() { r.Moves[k].From.Index += step },
			func() { r.Locs[random.IntN(len(r.Locs))].Index += step },
		}[random.IntN(5)]()
		if !runsCorrectly(f, r, random) {
			if wrong++; Check(m, f, r) == nil {
				t.Fatalf("seed %d: the checker accepts an allocation that runs wrongly", seed)
			}
		}
	}
	if wrong < programs/10 {
		t.Errorf("only %d corruptions of %d had any effect", wrong, programs)
	}
}
