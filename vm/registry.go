package vm

import (
	"fmt"
	"maps"

	"github.com/rawvm/rawvm/internal/state"
)

const maxInstanceID = 1<<(64-state.InstanceShift) - 1

// registry gives instances the IDs by which function references name them. Compiled code trusts a reference
// that bears its own instance's ID, so an ID is used again only if no other instance can hold it.
type registry struct {
	open   map[uint32]*Instance
	free   []uint32
	lastID uint32
}

func (g *registry) newID() (id uint32, err error) {
	if n := len(g.free); n > 0 {
		id, g.free = g.free[n-1], g.free[:n-1]
		return id, nil
	}
	if g.lastID == maxInstanceID {
		return 0, fmt.Errorf("a runtime can have only %d instances that are open or were ever linked", maxInstanceID)
	}
	g.lastID++
	return g.lastID, nil
}

// forget removes an instance that is being closed.
func (r *Runtime) forget(in *Instance) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.named, func(_ string, named *Instance) bool { return named == in })
	delete(r.instances.open, in.state.ID)
	if !in.known.Load() {
		r.instances.free = append(r.instances.free, in.state.ID)
	}
}

// resolve finds the function that a reference names. Its owner is nil if there is none, or it is closed.
func (r *Runtime) resolve(ref uint64) (owner *Instance, fn uint32) {
	id, fn := state.SplitFuncRef(ref)
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	owner = r.instances.open[id]
	if owner == nil || int(fn) >= len(owner.state.Module.Funcs) || owner.state.FuncRef(fn) != ref {
		return nil, 0
	}
	owner.known.Store(true)
	return owner, fn
}
