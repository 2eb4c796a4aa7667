package vm

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rawvm/rawvm/interp"
	"github.com/rawvm/rawvm/jit"
)

// queue compiles regions on another goroutine, hottest first, while the guest goes on.
//
// Only the instance's goroutine reads the profile: it plans the regions, and ranks those that wait whenever it
// installs some. The worker lives only while there is work, and asks the interpreter for a poll when it has
// code. Compiled code need not be told, since it reaches a function that is not linked through the interpreter.
type queue struct {
	compiler *jit.Compiler
	thread   *interp.Thread
	worker   sync.WaitGroup

	mutex   sync.Mutex
	waiting []job
	ready   []*jit.Region
	working bool
}

type job struct {
	region *jit.Region
	fn     uint32
	heat   uint64
}

// heat is how often a function's code has been interpreted, roughly.
func (q *queue) heat(fn uint32) uint64 {
	profile := q.thread.Profile(fn)
	heat := profile.Calls
	for _, trips := range profile.Trips {
		heat += trips
	}
	return heat
}

func (q *queue) add(region *jit.Region, fn uint32) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.waiting = append(q.waiting, job{region, fn, q.heat(fn)})
	if !q.working {
		q.working = true
		q.worker.Go(q.work)
	}
}

func (q *queue) work() {
	for region := q.next(nil); region != nil; region = q.next(region) {
		q.compiler.Compile(region)
	}
}

// next hands in the region that is done, if any, and takes the hottest that waits. With none, the worker must end.
func (q *queue) next(done *jit.Region) *jit.Region {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if done != nil {
		q.ready = append(q.ready, done)
		q.thread.Interrupt()
	}
	if q.working = len(q.waiting) > 0; !q.working {
		return nil
	}
	hottest := slices.MaxFunc(q.waiting, func(a, b job) int { return cmp.Compare(a.heat, b.heat) })
	q.waiting = slices.DeleteFunc(q.waiting, func(j job) bool { return j.region == hottest.region })
	return hottest.region
}

// install installs the regions that are ready. The queue may be nil.
func (q *queue) install() {
	if q == nil {
		return
	}
	q.mutex.Lock()
	ready := q.ready
	q.ready = nil
	for i := range q.waiting {
		q.waiting[i].heat = q.heat(q.waiting[i].fn)
	}
	q.mutex.Unlock()
	for _, region := range ready {
		q.compiler.Install(region)
	}
}

// stop drops the regions that wait, and waits for the worker. The queue may be nil.
func (q *queue) stop() {
	if q == nil {
		return
	}
	q.mutex.Lock()
	q.waiting = nil
	q.mutex.Unlock()
	q.worker.Wait()
}
