package ir

import "slices"

// Estimates stay within these bounds however loops nest and however long a chain of unlikely branches is.
const (
	maxTrips = 1 << 16
	minFreq  = 1e-12
	maxFreq  = 1e15
)

// EstimateFrequencies sets each block's Freq from the odds of the edges. Inner loops first, it sends one unit
// of flow from a loop's header to learn how much comes back, which gives the trips for each entry. What flows
// backwards in a cycle with several entries is lost, so such a cycle counts as running once.
func EstimateFrequencies(dom *DomTree, forest *LoopForest) {
	e := estimator{forest: forest, flow: make([]float64, len(dom.nodes)), exits: make([][]exitFlow, len(forest.Loops))}
	for _, l := range slices.Backward(forest.Loops) {
		e.solve(l)
	}
	e.flow[dom.Order[0].ID] = 1
	for _, b := range dom.Order {
		if l := forest.Of(b); l == nil || l.Header == b && l.Parent == nil {
			e.spread(nil, b)
		}
	}
	// So far a block's flow is for one entry to its loop, and a header's for one entry to the loop around it.
	entries := make([]float64, len(forest.Loops))
	for _, b := range dom.Order {
		freq := e.flow[b.ID]
		if l := forest.Headed(b); l != nil {
			if l.Parent != nil {
				freq *= entries[l.Parent.Index]
			}
			freq *= float64(b.Freq)
			entries[l.Index] = min(freq, maxFreq)
		} else if l := forest.Of(b); l != nil {
			freq *= entries[l.Index]
		}
		b.Freq = float32(min(max(freq, minFreq), maxFreq))
	}
}

type estimator struct {
	forest *LoopForest
	flow   []float64
	// exits is where the flow that enters each solved loop leaves it.
	exits [][]exitFlow
}

type exitFlow struct {
	to    *Block
	share float64
}

// maxExits bounds the exits that a loop hands to the loop around it, which keeps deep nests linear. The blocks
// behind any others come out too cold.
const maxExits = 256

// solve finds the flow in l for one trip, and leaves its number of trips in its header's Freq.
func (e *estimator) solve(l *Loop) {
	e.flow[l.Header.ID] = 1
	for _, b := range l.Blocks {
		e.spread(l, b)
	}
	e.flow[l.Header.ID] = 0
	exits, leaving := e.exits[l.Index], 0.0
	for _, x := range exits {
		leaving += x.share
	}
	l.Header.Freq = float32(1 / min(max(leaving, 1.0/maxTrips), 1))
	if leaving == 0 {
		return
	}
	for i := range exits {
		exits[i].share /= leaving
	}
	e.exits[l.Index] = exits[:min(len(exits), maxExits)]
}

// spread passes on the flow of b, which is a block of l or stands for a loop directly inside it.
func (e *estimator) spread(l *Loop, b *Block) {
	flow := e.flow[b.ID]
	if inner := e.forest.Headed(b); inner != nil && inner != l {
		for _, x := range e.exits[inner.Index] {
			e.send(l, x.to, flow*x.share)
		}
		return
	}
	for i, s := range b.Succs {
		e.send(l, s, flow*float64(b.Odds[i]))
	}
}

func (e *estimator) send(l *Loop, to *Block, flow float64) {
	switch {
	case l != nil && !e.forest.Contains(l, to):
		e.exits[l.Index] = append(e.exits[l.Index], exitFlow{to, flow})
	case l == nil || to != l.Header:
		// The conversion forbids fusing with the caller's product, which would differ between CPUs.
		e.flow[to.ID] += float64(flow)
	}
}
