//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"fmt"
	"runtime"
	"runtime/cgo"
	"unsafe"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// An operation is the Go half of something that UCX is doing. Both halves are reused.
//
// UCX keeps a buffer's address until the operation finishes. So the data is either copied through
// the staging area in the C half, or pinned, or reached only through the callbacks below.
type operation struct {
	c        *C.operation_t // It is in C memory.
	request  *job.Request   // It is nil if nobody waits.
	receiver Receiver
	peer     int

	data   datatype.Buffer // It is unset if the buffer is pinned or already staged.
	staged bool            // What arrives in the staging area belongs in data.
	pinned bool
	pinner runtime.Pinner
}

func (w *Worker) newOperation(r *job.Request, kind C.kind_t, peer int) *operation {
	var op *operation
	if last := len(w.idle) - 1; last >= 0 {
		op, w.idle = w.idle[last], w.idle[:last]
	} else {
		op = &operation{c: allocate[C.operation_t]()}
		op.c.worker, op.c.index = w.c, C.uint32_t(len(w.operations))
		w.operations = append(w.operations, op)
	}
	op.request, op.c.kind, op.peer = r, kind, peer
	return op
}

// operationTo returns an operation on a peer's endpoint, whose target is 0 if that has yet to be
// made. Once the Worker is closing, it fails r and returns nil.
func (w *Worker) operationTo(r *job.Request, kind C.kind_t, peer int) *operation {
	if w.c.closing {
		complete(r, job.ErrClosed)
		return nil
	}
	op := w.newOperation(r, kind, peer)
	op.c.target = w.endpoints.Get(peer)
	return op
}

func complete(r *job.Request, err error) {
	if r != nil {
		r.Complete(err)
	}
}

func (op *operation) handle() C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(op.c))) }

func (op *operation) staging() []byte {
	return (*[C.STAGING_SIZE]byte)(unsafe.Pointer(&op.c.staging))[:]
}

func addressOf(b []byte) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(b))))
}

// readFrom makes src the data that the operation sends.
func (op *operation) readFrom(src datatype.Buffer) {
	if op.c.length = C.size_t(src.Size()); op.c.length > C.STAGING_SIZE {
		op.lend(src)
		return
	}
	op.c.buffer = addressOf(op.staging())
	if bytes, contiguous := src.Bytes(); contiguous {
		copy(op.staging(), bytes)
	} else {
		src.PackAt(op.staging(), 0)
	}
}

// writeTo makes dst the place for what the operation receives.
func (op *operation) writeTo(dst datatype.Buffer) {
	if op.c.length = C.size_t(dst.Size()); op.c.length > C.STAGING_SIZE {
		op.lend(dst)
		return
	}
	op.c.buffer = addressOf(op.staging())
	op.data, op.staged = dst, true
}

// unstage moves what has arrived in the staging area to its place.
func (op *operation) unstage(length int) {
	if bytes, contiguous := op.data.Bytes(); contiguous {
		copy(bytes, op.staging()[:length])
	} else {
		op.data.UnpackAt(op.staging()[:length], 0)
	}
}

func (op *operation) lend(b datatype.Buffer) {
	bytes, contiguous := b.Bytes()
	if !contiguous {
		op.c.buffer, op.data = 0, b
		return
	}
	op.pinner.Pin(&bytes[0])
	op.c.buffer, op.pinned = addressOf(bytes), true
}

// start gives an operation to UCX, after those that are queued.
func (w *Worker) start(op *operation) {
	w.enqueue(op)
	C.starling_start(w.handle())
	w.deliver()
}

// A cgo call costs about as much as UCX takes for a short message, so this many may share one.
const maxQueued = 16

// startSoon leaves an operation for the next call into UCX, which is the next poll at the latest.
func (w *Worker) startSoon(op *operation) {
	if w.c.queued.first != nil && w.queued >= maxQueued-1 {
		w.start(op)
	} else {
		w.enqueue(op)
	}
}

func (w *Worker) enqueue(op *operation) {
	list := &w.c.queued
	if list.first == nil {
		list.first, w.queued = op.c, 0
	} else {
		list.last.next = op.c
	}
	list.last, op.c.next = op.c, nil
	w.queued++
}

// deliver reports the operations that have finished, oldest first. A Receiver may start others.
func (w *Worker) deliver() (count int) {
	for ; w.c.finished.first != nil; count++ {
		finished := w.c.finished.first
		w.c.finished.first = finished.next
		op := w.operations[finished.index]
		switch finished.kind {
		case C.KIND_RECV, C.KIND_RECV_CLAIMED:
			w.finishReceive(op)
		case C.KIND_FLUSH_BEFORE_CLOSING:
			w.disconnectAll()
			fallthrough
		case C.KIND_DISCONNECT:
			w.recycle(op)
			w.finishDrainStep()
		default:
			w.finish(op)
		}
	}
	return count
}

func (w *Worker) finish(op *operation) {
	r, peer, status := op.request, op.peer, op.c.status
	if op.staged && status == C.UCS_OK {
		op.unstage(int(op.c.length))
	}
	w.recycle(op)
	if status == C.UCS_OK {
		complete(r, nil)
	} else {
		complete(r, w.lose(peer, fmt.Errorf("UCX: %w", w.explain(status))))
	}
}

func (w *Worker) recycle(op *operation) {
	if op.pinned {
		op.pinner.Unpin()
	}
	op.request, op.receiver, op.data, op.staged, op.pinned = nil, nil, datatype.Buffer{}, false, false
	w.idle = append(w.idle, op)
}

func scatteredData(c *C.operation_t) datatype.Buffer {
	return cgo.Handle(c.worker.owner).Value().(*Worker).operations[c.index].data
}

//export starlingUCXPack
func starlingUCXPack(op *C.operation_t, offset C.size_t, fragment *byte, room C.size_t) C.size_t {
	return C.size_t(scatteredData(op).PackAt(unsafe.Slice(fragment, min(room, op.length-offset)), int(offset)))
}

//export starlingUCXUnpack
func starlingUCXUnpack(op *C.operation_t, offset C.size_t, fragment *byte, length C.size_t) {
	scatteredData(op).UnpackAt(unsafe.Slice(fragment, length), int(offset))
}
