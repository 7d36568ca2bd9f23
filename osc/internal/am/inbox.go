package am

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// An inbox is where a rank has got to in the batches of all its peers, which it takes one at a time.
type inbox struct {
	buffer []byte
	from   *peer
	rest   []byte // of from's batch

	receive  *job.Request // of a batch or a detached payload; nil while there are records to handle
	detached record       // whose payload that is; of kind 0 for a batch
}

func (in *inbox) ready() bool { return in.receive == nil || in.receive.Completed() }

// errGuarded puts a record off until the next poll. Waiting for another process under the engine's
// lock would keep this rank from hearing of its death.
var errGuarded = errors.New("another rank is accumulating")

// advanceInbox handles what has arrived, up to the next receive. It reports whether it got that far.
func (r *Relay) advanceInbox() bool {
	in := &r.inbox
	var err error
	if in.receive != nil {
		err = r.takeMessage()
	}
	for err == nil && in.receive == nil && len(in.rest) > 0 {
		err = r.takeRecord()
	}
	if errors.Is(err, errGuarded) {
		return false
	}
	if errors.Is(err, job.ErrClosed) { // the messaging layer ends receives in Finalize
		r.engine.Unregister(r)
		return false
	}
	if err != nil {
		in.rest = nil
		r.env.Fail(in.from.rank, fmt.Errorf("bad one-sided message: %w", err))
	}
	if in.receive == nil {
		r.receiveBatch()
	}
	return true
}

func (r *Relay) receiveBatch() {
	r.inbox.detached.kind = 0
	r.receive(datatype.Slice(r.inbox.buffer), pml.AnySource, tagBatch)
}

// receivePayload holds up the inbox until a record's detached payload is in dst.
func (r *Relay) receivePayload(h *record, dst []byte) {
	r.inbox.detached = *h
	r.receive(datatype.Slice(dst), r.inbox.from.rank, tagDetached)
}

func (r *Relay) receive(dst datatype.Buffer, from, tag int) {
	r.inbox.receive = r.newRequest(job.FromPeer, from)
	if r.engine.Err() == nil {
		r.context.Recv(r.inbox.receive, dst, from, tag)
	}
}

func (r *Relay) takeMessage() error {
	in := &r.inbox
	status, err := r.engine.Release(in.receive)
	in.receive = nil
	switch {
	case in.detached.kind == 0:
		in.from, in.rest = r.peer(status.Source), in.buffer[:status.Bytes]
	case err == nil && status.Bytes != in.detached.length:
		return fmt.Errorf("a payload has %d bytes in place of %d", status.Bytes, in.detached.length)
	case err == nil && in.detached.kind == kindAnswer:
		in.from.settle(0)
	}
	return err
}

func (r *Relay) takeRecord() error {
	var h record
	payload, rest, err := h.read(r.inbox.rest)
	if err == nil {
		err = r.inbox.from.handle(&h, payload)
	}
	if err == nil {
		r.inbox.rest = rest
	}
	return err
}
