package btl

import (
	"io"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A Survivor is a Module that can go on when a peer has died. A job outlives a death only if all its
// transports are Survivors.
type Survivor interface {
	Module
	// Disconnect is called once for a dead peer, from a poll, whether or not the module reaches it. It delivers
	// the frames that have arrived. From then on the module tells the Sink nothing of that peer, and
	// touches no body that it was streaming to or from it.
	Disconnect(peer int)
}

// A Streamer is an Endpoint that can send a long body straight from the caller's memory, as a
// socket can. The Sink of its Module is then a StreamSink.
type Streamer interface {
	Endpoint
	// Stream takes the place of Commit. The reserved frame, of at most MinFrame bytes, becomes the
	// head of body, which is not empty and may have any length. The transport borrows body until it
	// calls StreamSink.Streamed, and is full until then.
	Stream(body []byte)
}

// A StreamSink is a Sink that takes streamed bodies. They keep their place among the frames.
type StreamSink interface {
	Sink
	// Land returns the memory for a body of n bytes, given its head, which is borrowed for the call.
	// It returns nil, having failed the job, if it expects no such body.
	Land(peer int, head []byte, n int) []byte
	// Landed says that the memory from the last Land for this peer has been filled.
	Landed(peer int)
	// Streamed gives back the body last streamed to this peer, and implies Writable.
	Streamed(peer int)
}

// A Peeker is an Endpoint that can hand over the peer's next frame without a poll, which is quicker
// for a caller that waits for just that peer. It is not used from within a call to the Sink.
type Peeker interface {
	Endpoint
	// Peek returns the frame that the Sink would get next from this peer, or nil if there is none
	// after so many looks. It may also return nil while another peer's frame is ahead. The frame is borrowed
	// until Consume or the next poll.
	Peek(looks int) []byte
	// Consume drops that frame, which the Sink will then not get.
	Consume()
}

// A Filler is an Endpoint that may know a faster way than PackAt to write a long frame.
type Filler interface {
	Endpoint
	// Fill is src.PackAt, for a dst that lies in the reserved frame and has at least MinFill bytes. src has
	// enough to fill it.
	Fill(dst []byte, src datatype.Buffer, offset int)
}

// MinFill is the least that a Filler is asked to fill.
const MinFill = 2048

// A Way is a protocol by which a rendezvous moves its data. The values are bits, so one Way can hold a set.
type Way uint8

const (
	// WayPipelined sends the message as frames.
	WayPipelined Way = 1 << iota
	// WayRead has the receiver copy from the sender's memory, which needs nothing of the sender.
	WayRead
	// WaySplit has the sender write one half while the receiver reads the other.
	WaySplit
)

// A Copier is an Endpoint that can copy between this rank's memory and the peer's. The peer's
// Endpoint for this rank is then a Copier too.
type Copier interface {
	Endpoint
	// CanCopy reports whether Read and Write will work. The first call may have to find out.
	CanCopy() bool
	// Expose lets the peer read memory, or write it, and returns its address, which is not 0.
	// The memory stays referenced until Withdraw. If that never comes, it stays so for as long as
	// the peer could write, even after Close.
	Expose(memory []byte, writable bool) (address uint64)
	// Withdraw undoes Expose, once the peer has said that it is done.
	Withdraw(address uint64, writable bool)
	// Read fills dst from an offset in memory that the peer has exposed. It fails if the peer's
	// engine has stopped, as the memory may then have been put to other use.
	Read(dst []byte, address uint64, offset int) error
	// Write copies src to an offset in memory that the peer has exposed as writable.
	Write(address uint64, offset int, src []byte) error
}

type nodeKey struct{}

// ServeNode is for the Opener of a transport that reaches every rank of this node, once it is sure to succeed.
// Those of lower priority, which are opened later, then know that they are not needed there.
func ServeNode(env job.Env) {
	_, _ = env.Shared(nodeKey{}, func() (io.Closer, error) { return io.NopCloser(nil), nil }) // This cannot fail.
}

// NodeIsServed reports whether a transport has called ServeNode.
func NodeIsServed(env job.Env) bool {
	_, err := env.Shared(nodeKey{}, func() (io.Closer, error) { return nil, mca.ErrUnavailable })
	return err == nil
}
