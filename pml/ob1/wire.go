package ob1

import (
	"encoding/binary"

	"github.com/starling-mpi/starling/pml/internal/match"
)

// A frame is a run of little-endian 64-bit words and then, for some kinds, payload. The low byte of
// the first word is its kind.
type kind uint8

const (
	// The sender sends these.
	kindEager   kind = iota + 1 // An envelope precedes the whole message.
	kindRTS                     // An envelope and an rtsHeader precede nothing or the whole message.
	kindData                    // A dataHeader precedes a part of the message.
	kindPutDone                 // This control says that a span has been written to the receive's memory.

	// The receiver replies to an RTS with these controls.
	kindCTS       // Send this span as frames.
	kindCTSStream // Send it as frames or stream it, since the receive's memory is contiguous.
	kindPut       // Write this span to the address.
	kindAck       // This span is no longer needed.

	// Either side sends this control.
	kindCredit // Its send is a credit.Signal, and its address the amount.
)

const (
	envelopeSize = 2 * 8
	rtsSize      = envelopeSize + 3*8
	controlSize  = 6 * 8
	// A whole cache line keeps the payload aligned where the transport aligns the frame.
	dataHeaderSize = 64
)

func word(frame []byte, i int) uint64       { return binary.LittleEndian.Uint64(frame[8*i:]) }
func putWord(frame []byte, i int, v uint64) { binary.LittleEndian.PutUint64(frame[8*i:], v) }

// An envelope is what a message is matched by.
type envelope struct {
	context uint32 // It is the receiver's id for the context.
	key     match.Key
}

func (e envelope) put(frame []byte, k kind) {
	putWord(frame, 1, uint64(e.key))
	putWord(frame, 0, uint64(k)|uint64(e.context)<<32)
}

func readEnvelope(frame []byte) envelope {
	return envelope{key: match.Key(word(frame, 1)), context: uint32(word(frame, 0) >> 32)}
}

// An rtsHeader announces a message whose sender waits to hear from the receiver.
type rtsHeader struct {
	send    uint64 // It is the sender's id for the message.
	size    int
	address uint64 // The receiver may read the message here, unless it is 0.
}

func (rts rtsHeader) put(frame []byte) {
	putWord(frame, 2, rts.send)
	putWord(frame, 3, uint64(rts.size))
	putWord(frame, 4, rts.address)
}

func readRTS(frame []byte) rtsHeader {
	return rtsHeader{send: word(frame, 2), size: int(word(frame, 3)), address: word(frame, 4)}
}

// A span is a range of a message's packed bytes.
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

func (s span) within(size int) bool { return 0 <= s.from && s.from <= s.to && s.to <= size }

// A control steers a rendezvous, or the flow of eager messages.
type control struct {
	kind          kind
	send, receive uint64
	span          span
	address       uint64
}

func (c *control) put(frame []byte) {
	putWord(frame, 0, uint64(c.kind))
	putWord(frame, 1, c.send)
	putWord(frame, 2, c.receive)
	putWord(frame, 3, uint64(c.span.from))
	putWord(frame, 4, uint64(c.span.to))
	putWord(frame, 5, c.address)
}

func readControl(frame []byte) control {
	return control{
		kind:    kind(frame[0]),
		send:    word(frame, 1),
		receive: word(frame, 2),
		span:    span{int(word(frame, 3)), int(word(frame, 4))},
		address: word(frame, 5),
	}
}

type dataHeader struct {
	receive uint64
	offset  int
}

func (h dataHeader) put(frame []byte) {
	clear(frame[:dataHeaderSize])
	putWord(frame, 0, uint64(kindData))
	putWord(frame, 1, h.receive)
	putWord(frame, 2, uint64(h.offset))
}

func readDataHeader(frame []byte) dataHeader {
	return dataHeader{receive: word(frame, 1), offset: int(word(frame, 2))}
}
