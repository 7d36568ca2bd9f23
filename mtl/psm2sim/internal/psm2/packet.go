package psm2

import (
	"encoding/binary"
	"fmt"
	"time"
)

// A kind says what a packet is for. An eager message is one packet. A rendezvous is a request to send
// (RTS), a clear to send (CTS) once a receive has matched, and the bulk data unless the CTS asks for none.
type kind uint8

const (
	eager kind = iota + 1 // It has the tag and the length, and the data follows.
	rts                   // It has the tag, the length, and an id of the sender's choice.
	cts                   // It has the RTS's id, and the length that the receiver wants.
	bulk                  // It has the same id and length, and the data is streamed.

	// These never travel. The adapter leaves them in the inbox, for progress to act on.
	bulkSent
	linkReady
)

// On the wire a header is its fields in order, little-endian, with the length in 4 bytes.
type header struct {
	kind   kind
	tag    Tag
	length int
	id     uint64
}

const headerSize = 1 + 12 + 4 + 8

func (h header) encode(frame []byte) {
	frame[0] = byte(h.kind)
	for i, w := range h.tag {
		binary.LittleEndian.PutUint32(frame[1+4*i:], w)
	}
	binary.LittleEndian.PutUint32(frame[13:], uint32(h.length))
	binary.LittleEndian.PutUint64(frame[17:], h.id)
}

func decode(frame []byte) (h header, payload []byte, err error) {
	if len(frame) < headerSize {
		return h, nil, fmt.Errorf("it sent a packet of %d bytes, which is less than a header", len(frame))
	}
	h.kind, payload = kind(frame[0]), frame[headerSize:]
	for i := range h.tag {
		h.tag[i] = binary.LittleEndian.Uint32(frame[1+4*i:])
	}
	h.length, h.id = int(binary.LittleEndian.Uint32(frame[13:])), binary.LittleEndian.Uint64(frame[17:])
	switch {
	case h.kind < eager || h.kind > bulk:
		err = fmt.Errorf("it sent a packet of the unknown kind %d", h.kind)
	case len(payload) != h.payloadSize() || len(payload) > EagerBetweenNodes:
		err = fmt.Errorf("it sent %d bytes in a packet of kind %d and length %d", len(payload), h.kind, h.length)
	}
	return h, payload, err
}

// payloadSize is how many bytes follow the header within its frame.
func (h header) payloadSize() int {
	if h.kind == eager {
		return h.length
	}
	return 0
}

// wireSize is how many bytes the packet takes of a link's bandwidth.
func (h header) wireSize() int {
	if h.kind == rts || h.kind == cts {
		return headerSize
	}
	return headerSize + h.length
}

// A packet is on its way out or in.
type packet struct {
	header
	peer    *Peer
	request *Request // An outgoing message has one, and so has incoming bulk.
	payload []byte   // An incoming eager message has one, from the bufferPool.
	more    bool
	due     time.Duration // A delayed packet goes on at this time.
	next    *packet
}

type packetQueue struct{ first, last *packet }

func (q *packetQueue) push(p *packet) {
	if q.first == nil {
		q.first = p
	} else {
		q.last.next = p
	}
	q.last = p
}

func (q *packetQueue) pop() *packet {
	p := q.first
	q.first, p.next = p.next, nil
	return p
}

func (e *Endpoint) newPacket(h header, peer *Peer, r *Request) *packet {
	p := e.packets.get()
	p.header, p.peer, p.request = h, peer, r
	return p
}

func (e *Endpoint) freePacket(p *packet) {
	e.buffers.put(p.payload)
	e.packets.put(p)
}
