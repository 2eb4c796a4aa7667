package engine

import (
	"encoding/binary"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/target/mesh/codegen"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// frames is a point on the call stack: the instruction that a frame is at, and its registers.
type frames struct {
	site, ra int32
	// sp and farTop are DRAM addresses, which do not change as the window slides.
	sp, farTop uint64
}

func (e *Engine) emptyStack() frames {
	return frames{
		sp:     tilert.StackSegment.Base() + uint64(e.rt.StackMiddle-e.rt.Stack),
		farTop: tilert.FarSegment.Base() + tilert.OverflowBytes,
	}
}

// current is where the lead tile's stack stands.
func (e *Engine) current(site int32) frames {
	return frames{
		site: site, ra: int32(e.machine.Reg(lead, e.rt.RA)),
		sp: e.memory.word(tilert.StackBase) + e.machine.Reg(lead, e.rt.SP), farTop: e.memory.word(tilert.FarTop),
	}
}

func (e *Engine) suspend(site int32) { e.top().frames = e.current(site) }

func (e *Engine) restore(f frames) {
	e.machine.SetReg(lead, e.rt.RA, uint64(f.ra))
	e.machine.SetReg(lead, e.rt.SP, f.sp-e.memory.word(tilert.StackBase))
	e.memory.setWord(tilert.FarTop, f.farTop)
}

// stackAt is the stack from a DRAM address on, in the window if it is there.
func (e *Engine) stackAt(address uint64) []byte {
	if local := int64(address - e.memory.word(tilert.StackBase)); local >= int64(e.rt.Stack) {
		return e.memory[local:]
	}
	return e.dram.at(address)
}

// caller steps out of a frame of a region.
func (e *Engine) caller(f frames, region *codegen.Region) frames {
	state := region.Sites[f.site-region.Entry].Frame
	if state == codegen.Saved {
		f.ra = int32(binary.LittleEndian.Uint64(e.stackAt(f.sp - 8)))
	}
	if state != codegen.NoFrame {
		f.sp -= uint64(region.Frame.Bytes)
		f.farTop -= uint64(region.Frame.FarBytes)
	}
	f.site = f.ra - 1
	return f
}

// Walk appends the positions of an activation's frames, innermost first.
func (e *Engine) Walk(activation int, positions []ir.Pos, limit int) []ir.Pos {
	for f := e.activations[activation].frames; len(positions) < limit; {
		region := e.regionAt(f.site)
		if region == nil {
			break
		}
		positions = append(positions, region.Sites[f.site-region.Entry].Pos)
		if f = e.caller(f, region); region.IsKernel {
			if region = e.regionAt(f.site); region != nil {
				f = e.caller(f, region)
			}
		}
	}
	return positions
}

// growStacks maps DRAM for the two stacks as they stand, unless together they are past the limit.
func (e *Engine) growStacks() bool {
	now, empty := e.current(0), e.emptyStack()
	if now.sp-empty.sp+now.farTop-empty.farTop > e.options.MaxStack {
		return false
	}
	e.mapStack(now.sp, empty.sp, tilert.StackMapped)
	e.mapStack(now.farTop, empty.farTop, tilert.FarMapped)
	return true
}

// mapStack makes a stack's segment reach top, with room to grow, and tells the lead tile where it ends.
func (e *Engine) mapStack(top, bottom uint64, mappedWord int32) {
	if top <= e.memory.word(mappedWord) {
		return
	}
	segment, _ := tilert.Split(top)
	size := bottom + min(2*(top-bottom), e.options.MaxStack) - segment.Base()
	bytes := make([]byte, (size+tilert.LineBytes-1)&^(tilert.LineBytes-1))
	copy(bytes, e.dram.at(segment.Base()))
	e.mapSegment(segment, bytes)
	e.memory.setWord(mappedWord, segment.Base()+size)
}
