//go:build cgo && linux

package ucp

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
	steps   int // operations that have yet to finish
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

// transferring reports whether UCX may be copying for the operation, once receives are canceled.
func (op *operation) transferring() bool {
	kinds := []C.kind_t{C.KIND_RECV, C.KIND_RECV_CLAIMED, C.KIND_GET, C.KIND_PUT}
	return op.c.request != nil && slices.Contains(kinds, op.c.kind)
}

// Close frees everything. It is for the job.Env, once the engine has stopped.
//
// UCX aborts the process if a worker is destroyed with a copy between processes queued, and also if
// it makes such a copy from a process that is gone. So a Worker that a failed job leaves in the middle
// of a transfer is never freed.
func (w *Worker) Close() error {
	w.c.queued.first, w.c.closing = nil, true
	w.cancelReceives()
	if slices.ContainsFunc(w.operations, (*operation).transferring) {
		if errors.Is(w.env.Engine().Err(), job.ErrPeerLost) {
			return nil
		}
		for C.starling_progress(w.handle(), 1) > 0 {
			continue // until UCX has made its copies
		}
		w.keepExposedBuffers()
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

// keepExposedBuffers keeps for good the buffers of unfinished transfers. A peer's write can land even
// after the worker is gone, and must not hit memory that has been reused.
func (w *Worker) keepExposedBuffers() {
	for i, op := range w.operations {
		if op.transferring() {
			op.request, op.receiver, w.operations[i] = nil, nil, nil
			cgo.NewHandle(op)
		}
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
