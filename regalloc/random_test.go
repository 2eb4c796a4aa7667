package regalloc

import (
	"errors"
	"flag"
	"log"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// machineOf has classes of the given sizes. Registers are numbered in turn, each class's scratch after its own.
func machineOf(sizes ...int) *Machine {
	m, next := &Machine{}, Reg(0)
	for _, size := range sizes {
		var file RegFile
		for range size {
			file.Regs = append(file.Regs, next)
			next++
		}
		file.Scratch = next
		next++
		m.Classes = append(m.Classes, file)
	}
	return m
}

// chaos makes programs with any graph and any constraints that can be met.
type chaos struct {
	*rand.Rand
	m         *Machine
	f         *Func
	length    int
	constants []VReg
	scope     []VReg // the values that dominate the instruction being made
}

func randomFunc(m *Machine, seed uint64, nodes, length int) *Func {
	g := chaos{Rand: rand.New(rand.NewPCG(seed, 0)), m: m, f: &Func{}, length: length}
	for c := range m.Classes {
		for range 3 {
			g.constants = append(g.constants, g.f.NewVReg(VRegInfo{Class: Class(c), Words: wordsOf(Class(c)), Constant: true}))
		}
	}
	succs := g.graph(nodes)
	preds := make([][]int32, len(succs))
	for b := range succs {
		for _, s := range succs[b] {
			preds[s] = append(preds[s], int32(b))
		}
	}
	params := make([][]VReg, len(succs))
	for b := 1; b < len(succs); b++ {
		if len(succs[preds[b][0]]) == 1 {
			for range g.IntN(1 + g.IntN(length)) {
				params[b] = append(params[b], g.value(g.class()))
			}
		}
	}
	scopes := make([][]VReg, len(succs))
	for b, dominator := range dominators(preds) {
		g.scope = slices.Concat(scopes[dominator], params[b])
		for range g.IntN(length) {
			g.instr(true)
		}
		block := Block{Succs: succs[b], Params: params[b], Freq: []float32{0, 0.01, 1, 1, 3, 50, 1000}[g.IntN(7)]}
		if len(succs[b]) == 1 {
			g.f.Append()
			for _, p := range params[succs[b][0]] {
				block.Args = append(block.Args, g.operand(g.f.VRegs[p].Class))
			}
		} else {
			g.instr(false)
		}
		g.f.EndBlock(block)
		scopes[b] = g.scope
	}
	return g.f
}

func wordsOf(c Class) uint8 { return 1 + uint8(c%2) }

// graph gives each node an earlier predecessor, adds edges at random, and splits the critical ones.
func (g *chaos) graph(nodes int) [][]int32 {
	succs, inward := make([][]int32, nodes), make([]int, nodes)
	connect := func(from, to int) {
		succs[from] = append(succs[from], int32(to))
		inward[to]++
	}
	for b := 1; b < nodes; b++ {
		connect(max(0, b-1-g.IntN(3)), b)
		if g.IntN(3) > 0 {
			connect(min(nodes-1, max(0, b-3+g.IntN(8))), b)
		}
		if g.IntN(8) == 0 {
			connect(g.IntN(nodes), b)
		}
	}
	var layout [][]int32
	number := make([]int32, nodes)
	for b := range nodes {
		number[b] = int32(len(layout))
		layout = append(layout, slices.Clone(succs[b]))
		for k, s := range succs[b] {
			if len(succs[b]) > 1 && inward[s] > 1 {
				layout[number[b]][k] = -int32(len(layout))
				layout = append(layout, []int32{s})
			}
		}
	}
	for _, list := range layout {
		for k, s := range list {
			if list[k] = -s; s > 0 {
				list[k] = number[s]
			}
		}
	}
	return layout
}

// dominators finds immediate dominators, given that each block comes after one of its predecessors.
func dominators(preds [][]int32) []int32 {
	parent := make([]int32, len(preds))
	for b := 1; b < len(preds); b++ {
		parent[b] = preds[b][0]
	}
	for changed := true; changed; {
		changed = false
		for b := range preds {
			for _, p := range preds[b] {
				for parent[b] != p {
					if p > parent[b] {
						p = parent[p]
					} else {
						parent[b], changed = parent[parent[b]], true
					}
				}
			}
		}
	}
	return parent
}

func (g *chaos) class() Class { return Class(g.IntN(1 + g.IntN(len(g.m.Classes)))) }

func (g *chaos) value(c Class) VReg {
	return g.f.NewVReg(VRegInfo{Class: c, Words: wordsOf(c), Ref: c == 0 && g.IntN(4) == 0})
}

func (g *chaos) operand(c Class) VReg {
	for tries := 0; tries < 4 && len(g.scope) > 0; tries++ {
		if v := g.scope[len(g.scope)-1-g.IntN(1+g.IntN(len(g.scope)))]; g.f.VRegs[v].Class == c {
			return v
		}
	}
	return g.constants[3*int(c)+g.IntN(3)]
}

// instr makes up a valid assignment, and hides some of it: so the constraints can be met, but only just.
func (g *chaos) instr(defines bool) {
	if defines && g.IntN(10) == 0 {
		c := g.class()
		v := g.value(c)
		g.f.AppendCopy(v, g.operand(c))
		g.scope = append(g.scope, v)
		return
	}
	call := g.IntN(12) == 0
	var ops []Operand
	var read, written [256]bool
	for range g.IntN(2 + g.IntN(g.length)) {
		c, role := g.class(), []Role{Use, Use, Use, Use, LateUse, Def, Def, Def, EarlyDef}[g.IntN(9)]
		if !defines && role >= Def {
			continue
		}
		o := Operand{VReg: g.operand(c), Role: role}
		if role >= Def {
			o.VReg = g.value(c)
		}
		regs := g.m.Classes[c].Regs
		r := regs[g.IntN(len(regs))]
		if role != Def && read[r] || role != Use && written[r] || role == LateUse && call || g.IntN(8) == 0 {
			if o = o.Anywhere(); role == Use && g.IntN(2) == 0 {
				o = o.RegOrSlot()
			}
			ops = append(ops, o)
			continue
		}
		read[r], written[r] = read[r] || role != Def, written[r] || role != Use
		if g.IntN(5) == 0 || call && g.IntN(2) == 0 {
			o = o.In(r)
		}
		ops = append(ops, o)
		if role == Use && defines && !written[r] && g.IntN(3) == 0 {
			written[r] = true
			ops = append(ops, g.value(c).Def().Reusing(len(ops)-1))
		}
	}
	g.f.Instrs[g.f.Append(ops...)].Call = call
	for _, o := range ops {
		if o.Role >= Def && g.IntN(8) > 0 {
			g.scope = append(g.scope, o.VReg)
		}
	}
}

// programs is how many random programs a test tries.
const programs = 1500

// TestMain seeds rapid, unless the command line says otherwise.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", strconv.Itoa(programs))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

var testMachines = []*Machine{
	machineOf(1), machineOf(2, 1), machineOf(3, 2), machineOf(5, 3, 2), machineOf(12, 15), machineOf(54, 15, 14), machineOf(150, 70),
}

func TestRandomProgramsPassTheChecker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.SampledFrom(testMachines).Draw(t, "machine")
		nodes, length := rapid.IntRange(1, 30).Draw(t, "nodes"), rapid.IntRange(1, 16).Draw(t, "length")
		f := randomFunc(m, rapid.Uint64().Draw(t, "seed"), nodes, length)
		r, err := Allocate(m, f)
		if err == nil {
			err = Check(m, f, r)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, (&listing{f: f}).print(r))
		}
		if again, _ := Allocate(m, f); !reflect.DeepEqual(again, r) {
			t.Fatal("a second allocation differs")
		}
	})
}
