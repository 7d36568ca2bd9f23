package am

import (
	"context"
	"slices"

	"github.com/starling-mpi/starling/job"
)

// A window of two ranks needs no barrier after its flush. Each rank ends its operations with a fence record. Once a
// rank has handled the other's record, and has its own operations acknowledged, those of both are complete.
// A third rank could not tell when that is so for the other two.

// A fence is the state of a window's fences. As a job.Condition, it holds when the latest is over.
type fence struct {
	sent, handled uint64 // They count fence records.
	peer          *peer
	position      uint64 // The peer must acknowledge this much.
	call          job.Call
}

func (f *fence) isComplete() bool  { return f.handled >= f.sent && f.peer.acked >= f.position }
func (f *fence) Holds() bool       { return f.isComplete() || f.peer.lost != nil }
func (f *fence) Explain() job.Call { return f.call }

// CanFence implements osc.Fencer. Ranks that map each other's memory have nothing to flush.
func (w *Window) CanFence() bool { return len(w.parts) == 2 && slices.Contains(w.parts, nil) }

// Fence implements osc.Fencer.
func (w *Window) Fence(call job.Call) error {
	other := 1 - w.own.viewer
	p, f := w.enter(other), &w.fence
	defer w.leave()
	if err := p.awaitAck(p.lastGet); err != nil { // The peer cannot see that its replies have arrived.
		return err
	}
	f.peer, f.position, f.call = p, p.issued, call
	if p.ackRequested < p.issued {
		p.sync()
	}
	p.write(&record{kind: kindFence, window: w.ids[other]})
	p.sendBatch()
	f.sent++
	if err := w.module.engine.Until(context.Background(), f); err != nil || f.isComplete() {
		return err
	}
	return p.lost
}
