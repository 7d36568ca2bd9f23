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
	rest   []byte // This much of from's batch is still to be handled.

	receive  *job.Request // It is for a batch or a detached payload, and nil while there are records to handle.
	detached record       // It is that payload's record, and has kind 0 for a batch.
}

func (in *inbox) ready() bool { return in.receive == nil || in.receive.Completed() }

// errAccumulateLocked puts a record off until the next poll. Waiting for another process under the engine's
// lock would keep this rank from hearing of its death.
var errAccumulateLocked = errors.New("another rank is accumulating")

// advanceInbox handles what has arrived, up to the next receive. It reports whether it got that far.
func (m *Module) advanceInbox() bool {
	in := &m.inbox
	var err error
	if in.receive != nil {
		err = m.takeMessage()
	}
	for err == nil && in.receive == nil && len(in.rest) > 0 {
		err = m.takeRecord()
	}
	if errors.Is(err, errAccumulateLocked) {
		return false
	}
	if errors.Is(err, job.ErrClosed) { // The messaging layer ends receives in Finalize.
		m.engine.Unregister(m)
		return false
	}
	if err != nil {
		in.rest, in.from.gap = nil, true
		if process := m.processes[in.from.rank]; m.engine.Lost(process) != nil {
			in.from.lose(m.engine.Lost(process))
		} else {
			m.env.Fail(process, fmt.Errorf("bad one-sided message: %w", err))
		}
	}
	if in.receive == nil {
		m.receiveBatch()
	}
	return true
}

func (m *Module) receiveBatch() {
	from := pml.AnySource
	if len(m.dying) > 0 {
		from = m.dying[0]
	}
	m.inbox.detached.kind = 0
	m.receive(datatype.Slice(m.inbox.buffer), from, tagBatch)
}

// receivePayload holds up the inbox until a record's detached payload is in dst.
func (m *Module) receivePayload(h *record, dst []byte) {
	m.inbox.detached = *h
	m.receive(datatype.Slice(dst), m.inbox.from.rank, tagDetached)
}

func (m *Module) receive(dst datatype.Buffer, from, tag int) {
	m.inbox.receive = m.newRequest(job.FromPeer, from)
	if m.engine.Err() == nil {
		m.context.Recv(m.inbox.receive, dst, from, tag)
	}
}

func (m *Module) takeMessage() error {
	in := &m.inbox
	status, err := m.engine.Release(in.receive)
	in.receive = nil
	switch {
	case errors.Is(err, job.ErrCanceled): // noteLosses wants another source.
		return nil
	case in.detached.kind == 0:
		if in.from = m.peer(status.Source); !in.from.gap {
			in.rest = in.buffer[:status.Bytes]
		}
	case err == nil && status.Bytes != in.detached.length:
		return fmt.Errorf("a payload has %d bytes in place of %d", status.Bytes, in.detached.length)
	case err == nil && in.detached.kind == kindReply:
		in.from.completeReply(0)
	}
	return err
}

func (m *Module) takeRecord() error {
	var h record
	payload, rest, err := h.read(m.inbox.rest)
	if err == nil {
		err = m.inbox.from.handle(&h, payload)
	}
	if err == nil {
		m.inbox.rest = rest
	}
	return err
}
