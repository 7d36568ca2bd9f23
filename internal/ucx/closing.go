//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"errors"
	"runtime/cgo"
	"slices"
	"unsafe"

	"github.com/starling-mpi/starling/job"
)

// draining is the state of a Worker's last exchange with its peers.
type draining struct {
	steps   int // This many operations have yet to finish.
	waiting []*job.Request
}

// Drain fails the receives that nothing has matched, lets the transfers that are under way finish,
// and closes the Remotes and endpoints. Call it when all ranks have entered Finalize, and poll until
// all have drained. Each component may call it.
func (w *Worker) Drain(r *job.Request) {
	w.draining.waiting = append(w.draining.waiting, r)
	w.draining.steps++
	if w.c.closing {
		w.finishDrainStep()
		return
	}
	w.c.closing = true
	w.cancelReceives()
	w.start(w.newDrainStep(C.KIND_FLUSH_BEFORE_CLOSING))
	w.finishDrainStep()
}

func (w *Worker) newDrainStep(kind C.kind_t) *operation {
	w.draining.steps++
	return w.newOperation(nil, kind, w.env.Rank())
}

func (w *Worker) disconnectAll() {
	w.closeRemotes()
	for peer, endpoint := range w.endpoints {
		if endpoint != 0 {
			w.endpoints[peer] = 0
			op := w.newDrainStep(C.KIND_DISCONNECT)
			op.c.target = endpoint
			w.start(op)
		}
	}
}

// finishDrainStep takes no status: a step fails only if a peer has gone, which no longer matters.
func (w *Worker) finishDrainStep() {
	if w.draining.steps--; w.draining.steps > 0 {
		return
	}
	for _, r := range w.draining.waiting {
		r.Complete(nil)
	}
	w.draining.waiting = nil
}

func (w *Worker) cancelReceives() {
	for _, op := range w.operations {
		if op.c.kind == C.KIND_RECV {
			C.starling_cancel(op.handle())
		}
	}
}

// transferring reports whether UCX or a peer may be at work on the operation, once receives are canceled.
func (op *operation) transferring() bool { return op.c.request != nil }

// Close frees everything. It is for the job.Env, once the engine has stopped.
//
// A UCX that was built with assertions aborts the process if a worker is destroyed with a copy between
// processes queued. Progress finishes those copies, but also talks to peers that are hanging up, so it
// is made only where a copy can be queued. If other processes are dying, the Worker is never freed.
func (w *Worker) Close() error {
	drained := bool(w.c.closing) && w.draining.steps == 0 && errors.Is(w.env.Engine().Err(), job.ErrClosed)
	w.c.queued.first, w.c.closing = nil, true
	w.cancelReceives()
	if w.uses("cma", "knem") && slices.ContainsFunc(w.operations, (*operation).transferring) {
		if !drained && w.hasNeighbourProcess() {
			return nil
		}
		for C.starling_progress(w.handle(), 1) > 0 {
			continue
		}
	}
	for _, op := range w.operations {
		C.starling_abandon(op.handle())
	}
	if !drained {
		w.keepExposedMemory()
	}

	var errs []error
	w.closeRemotes()
	for region := range w.regions {
		errs = append(errs, region.Close())
	}
	C.starling_close(w.c)
	for _, line := range w.takeTranscript() {
		w.logf(2, "closing: %s", line)
	}
	w.free()
	return errors.Join(errs...)
}

// hasNeighbourProcess reports whether a rank on this machine may be in another process.
func (w *Worker) hasNeighbourProcess() bool {
	for rank := range w.env.Processes() {
		if w.env.SharesLoopback(rank) && w.env.Sibling(rank) == nil {
			return true
		}
	}
	return false
}

// keepExposedMemory keeps for good what peers know the address of. One that has not heard of the
// job's end can read or write it even after the worker is gone, so it must never be reused.
func (w *Worker) keepExposedMemory() {
	for i, op := range w.operations {
		if op.transferring() {
			op.request, op.receiver, w.operations[i] = nil, nil, nil
			cgo.NewHandle(op)
		}
	}
	for region := range w.regions {
		cgo.NewHandle(region.memory)
	}
}

func (w *Worker) free() {
	for _, op := range w.operations {
		if op != nil {
			op.pinner.Unpin()
			C.free(unsafe.Pointer(op.c))
		}
	}
	cgo.Handle(w.c.owner).Delete()
	C.free(unsafe.Pointer(w.c))
	w.c, w.operations, w.idle = nil, nil, nil
}
