//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// An Envelope describes a message.
type Envelope struct {
	Tag    uint64
	Length int
}

// A Message is one that Claim has taken out of matching.
type Message uintptr

// A Receiver completes receives, as it alone knows what their tags mean.
type Receiver interface {
	// Received reports the end of a receive whose buffer holds room bytes. If the message is longer,
	// nothing was stored. The error is job.ErrCanceled or job.ErrClosed, without an Envelope, or
	// else a failure of the transfer.
	Received(r *job.Request, message Envelope, room int, err error)
}

// A burst is a run of sends to one peer, with no poll in between.
type burst struct{ peer, length int }

// A caller may go on to compute after a few sends, so only those of a longer burst are held back.
const promptSends = 4

// Send sends src to a peer.
func (w *Worker) Send(r *job.Request, src datatype.Buffer, peer int, tag uint64, mode pml.Mode) {
	var kind C.kind_t = C.KIND_SEND
	if mode&pml.Sync != 0 {
		kind = C.KIND_SEND_SYNC
	}
	op := w.operationTo(r, kind, peer)
	if op == nil {
		return
	}
	op.c.tag = C.ucp_tag_t(tag)
	op.readFrom(src)
	if op.c.target == 0 {
		l := w.lookUp(peer)
		l.sends = append(l.sends, op)
		return
	}

	if w.burst.peer != peer {
		w.burst = burst{peer: peer}
	}
	w.burst.length++
	if mode&pml.More != 0 && w.burst.length > promptSends && op.c.length <= C.STAGING_SIZE {
		w.startSoon(op)
	} else {
		w.start(op)
	}
}

// Recv receives a message whose tag equals this one in the bits of mask. It uses r.Handle.
func (w *Worker) Recv(r *job.Request, dst datatype.Buffer, tag, mask uint64, receiver Receiver) {
	if w.c.closing {
		receiver.Received(r, Envelope{}, 0, job.ErrClosed)
		return
	}
	op := w.newOperation(r, C.KIND_RECV, w.env.Rank())
	op.c.tag, op.c.mask, op.receiver = C.ucp_tag_t(tag), C.ucp_tag_t(mask), receiver
	op.writeTo(dst)
	r.Handle = uint64(op.c.index)
	w.receives++
	if op.staged {
		w.startSoon(op) // Only a poll can bring its message, unless that is here already.
	} else {
		w.start(op) // The transfer may overlap with the caller's work.
	}
}

// Listen is Recv with an exact tag, for the one receive that is always posted and that nobody awaits.
func (w *Worker) Listen(r *job.Request, dst datatype.Buffer, tag uint64, receiver Receiver) {
	w.listeners = 1
	w.Recv(r, dst, tag, ^uint64(0), receiver)
}

// Cancel withdraws the Recv of r, if nothing has matched it.
func (w *Worker) Cancel(r *job.Request) bool {
	if r.Handle >= uint64(len(w.operations)) {
		return false
	}
	op := w.operations[r.Handle]
	if op.request != r || op.c.kind != C.KIND_RECV {
		return false
	}
	C.starling_cancel(op.handle())
	canceled := bool(op.c.finished) && op.c.status == C.UCS_ERR_CANCELED
	w.deliver()
	return canceled
}

// Probe describes the message that Recv would match, if it has arrived.
func (w *Worker) Probe(tag, mask uint64) (Envelope, bool) {
	found := C.starling_probe(w.handle(), C.ucp_tag_t(tag), C.ucp_tag_t(mask), false)
	return envelope(w.c.probed), found != 0
}

// Claim is Probe, and also takes the message out of matching.
func (w *Worker) Claim(tag, mask uint64) (Message, Envelope, bool) {
	found := C.starling_probe(w.handle(), C.ucp_tag_t(tag), C.ucp_tag_t(mask), true)
	return Message(found), envelope(w.c.probed), found != 0
}

// RecvClaimed receives a message that was claimed. The receiver may be nil.
func (w *Worker) RecvClaimed(r *job.Request, dst datatype.Buffer, m Message, receiver Receiver) {
	if w.c.closing {
		if receiver != nil {
			receiver.Received(r, Envelope{}, 0, job.ErrClosed)
		}
		return
	}
	op := w.newOperation(r, C.KIND_RECV_CLAIMED, w.env.Rank())
	op.c.target, op.receiver = C.uintptr_t(m), receiver
	w.receives++
	op.writeTo(dst)
	w.start(op)
}

func envelope(info C.ucp_tag_recv_info_t) Envelope {
	return Envelope{uint64(info.sender_tag), int(info.length)}
}

func (w *Worker) finishReceive(op *operation) {
	r, receiver, message, room := op.request, op.receiver, envelope(op.c.received), int(op.c.length)
	var err error
	switch status := op.c.status; {
	case status == C.UCS_OK:
		if op.staged {
			op.unstage(message.Length)
		}
	case status == C.UCS_ERR_MESSAGE_TRUNCATED && message.Length > room:
	case bool(w.c.closing):
		err = job.ErrClosed
	case status == C.UCS_ERR_CANCELED:
		err = job.ErrCanceled
	default:
		err = fmt.Errorf("UCX: %w", w.explain(status))
	}
	w.receives--
	w.recycle(op)
	if receiver != nil {
		receiver.Received(r, message, room, err)
	}
}
