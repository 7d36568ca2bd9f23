package mtltest

import (
	"bytes"
	"math/rand/v2"
	"sync/atomic"

	"github.com/starling-mpi/starling/mtl"
)

// An operation is a request that a check has made.
type operation struct {
	mtl.Request
	rank *rank
	over atomic.Bool

	message mtl.Envelope // Only a send has one.
	content []byte       // A send has its own copy of this as Data.
	memory  []byte       // It holds a receive's Data, and then a guard.
}

const guardSize, unwritten = 64, 0xa5

// anyone, as a source or a tag, stands where a wildcard makes it meaningless.
const anyone = 0

func envelope(source, tag int) mtl.Envelope { return mtl.Envelope{Source: source, Tag: tag} }

func (r *rank) newOperation(e mtl.Envelope) *operation {
	op := &operation{rank: r}
	op.Envelope, op.Owner = e, op
	return op
}

func (r *rank) send(to *rank, tag, size int, mode mtl.Mode) *operation {
	return r.sendAs(to, envelope(r.ID, tag), size, mode)
}

func (r *rank) sendAs(to *rank, e mtl.Envelope, size int, mode mtl.Mode) *operation {
	op := r.newOperation(e)
	op.message, op.content = e, make([]byte, size)
	r.sent++
	_, _ = rand.NewChaCha8([32]byte{byte(r.sent), byte(r.sent >> 8), byte(r.ID)}).Read(op.content) // It never fails.
	op.Data = bytes.Clone(op.content)
	r.Locked(func() { r.module.Send(&op.Request, to.ID, mode) })
	return op
}

func (op *operation) giveRoom(size int) {
	op.memory = bytes.Repeat([]byte{unwritten}, size+guardSize)
	op.Data = op.memory[:size]
}

func (r *rank) recv(e mtl.Envelope, ignore mtl.Wildcards, room int) *operation {
	op := r.newOperation(e)
	op.giveRoom(room)
	r.Locked(func() { r.module.Recv(&op.Request, ignore) })
	return op
}

// probe returns nil if nothing matches.
func (r *rank) probe(e mtl.Envelope, ignore mtl.Wildcards, claim bool) (op *operation) {
	op = r.newOperation(e)
	r.Locked(func() {
		if !r.module.Probe(&op.Request, ignore, claim) {
			op = nil
		}
	})
	return op
}

// find probes until it finds the message of a send.
func (r *rank) find(sent *operation, claim bool) (op *operation) {
	r.Await(func() bool {
		op = r.probe(sent.message, 0, claim)
		return op != nil
	}, "no probe of rank %d finds the message %+v", r.ID, sent.message)
	op.describes(sent)
	return op
}

func (op *operation) recvClaimed(room int) *operation {
	op.giveRoom(room)
	op.rank.Locked(func() { op.rank.module.RecvClaimed(&op.Request) })
	return op
}

func (op *operation) cancel() (canceled bool) {
	op.rank.Locked(func() {
		if !op.over.Load() && op.rank.module.Cancel(&op.Request) {
			canceled = true
			op.rank.Require(!op.over.Swap(true), "Cancel has called Done")
		}
	})
	return canceled
}

func (op *operation) wait() {
	op.rank.Await(op.over.Load, "an operation of rank %d on %d bytes is never done", op.rank.ID, max(len(op.content), len(op.memory)-guardSize))
}

func (op *operation) describes(sent *operation) {
	op.rank.Require(op.Envelope == sent.message && op.Length == len(sent.content),
		"got %+v of %d bytes, want %+v of %d", op.Envelope, op.Length, sent.message, len(sent.content))
}

// gets waits for a receive, which must take the message of a send, and for that send.
func (op *operation) gets(sent *operation) {
	op.wait()
	op.describes(sent)
	want := bytes.Repeat([]byte{unwritten}, len(op.memory))
	copy(want[:len(want)-guardSize], sent.content)
	op.rank.Require(bytes.Equal(op.memory, want), "the buffer for %+v holds the wrong bytes, or was overrun", sent.message)
	sent.wait()
}

// take receives the message of a send by its exact envelope.
func (r *rank) take(sent *operation) { r.recv(sent.message, 0, len(sent.content)).gets(sent) }

// catchUp returns when all that the two ranks have sent each other so far has arrived.
func (r *rank) catchUp(peer *rank) {
	const asideContext = 77
	peer.take(r.sendAs(peer, mtl.Envelope{Context: asideContext}, 0, mtl.Sync))
	r.take(peer.sendAs(r, mtl.Envelope{Context: asideContext}, 0, mtl.Sync))
}
