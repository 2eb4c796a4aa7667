package region

import (
	"github.com/rawvm/rawvm/internal/bytecode"
	"github.com/rawvm/rawvm/internal/ir"
)

// maxSummaryDepth bounds how far calls are followed.
const maxSummaryDepth = 4

// spares is the state that a function cannot write on any path, run or not, nor through its callees.
func (p *Planner) spares(fn uint32, depth int) ir.State {
	if known, ok := p.spared[fn]; ok {
		return known
	}
	// A function that has never run is not translated just for this.
	if depth == maxSummaryDepth || fn < p.program.Module.ImportedFuncs || p.profile(fn) == nil {
		return 0
	}
	code, _ := p.program.Func(fn)
	p.spared[fn] = 0
	spared := ir.AllState
	for i := 0; i < len(code.Code) && spared&(ir.Bytes|ir.Globals) != 0; i++ {
		switch in := &code.Code[i]; in.Kind {
		case bytecode.Store, bytecode.MemoryCopy, bytecode.MemoryFill:
			spared &^= ir.Bytes
		case bytecode.GlobalSet:
			spared &^= ir.Globals
		case bytecode.Request, bytecode.CallIndirect:
			spared = 0
		case bytecode.Call:
			if callee := uint32(in.Imm); callee != fn {
				spared &= p.spares(callee, depth+1)
			}
		}
	}
	if spared&(ir.Bytes|ir.Globals) == 0 {
		return 0
	}
	p.spared[fn] = spared
	return spared
}

func (c *callPlanner) summary(callee uint32) ir.State {
	if !c.Summarize {
		return 0
	}
	return c.spares(callee, 0)
}
