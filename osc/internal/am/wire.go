package am

import (
	"encoding/binary"
	"errors"
	"reflect"

	"github.com/starling-mpi/starling/osc"
)

// A batch is one message of records, each a header and perhaps a payload. A long payload is detached:
// it follows as a message of its own, which moves straight between the user's memories.
const (
	tagBatch = iota
	tagDetached
)

const (
	maxBatch   = 32 << 10 // The transports send this much eagerly.
	headerSize = 40
	maxInline  = maxBatch - 64

	// A target handles nothing else while a detached payload arrives, so those are cut into pieces.
	minDetached = 2 * maxInline
	maxDetached = 1 << 20

	// Each origin keeps this many datatypes at each target, in slots numbered from 1.
	typeSlots = 8
)

type kind uint8

// The kinds of record, and the fields that each uses. A "place" is window and offset, with slot, count
// and start if it has a datatype.
const (
	kindPut         kind = iota + 1 // place, payload
	kindGet                         // place, length; the reply has the data
	kindWords                       // place, number, code, payload: an accumulation of words
	kindElements                    // place, code, payload: an accumulation of anything else
	kindUpdate                      // place, number, code, operand
	kindFetch                       // the same, and expected; the reply has the previous value
	kindSync                        // none; it asks for an empty reply, as an ack
	kindReply                       // payload or operand, for the oldest pending reply
	kindTypePart                    // payload: a part of a datatype's binary form
	kindType                        // slot, payload: the last part
	kindLock                        // window, exclusive, operand: a ticket
	kindGranted                     // operand: the ticket
	kindRefused                     // operand: the ticket
	kindUnlock                      // window, exclusive
	kindLockIsFree                  // window: a rank that maps it has unlocked it, and saw waiters
	kindElementPart                 // payload: a part of an element that fits no record; it stands in for the next payload of kindElements
	kindFence                       // window: the sender has called Fence
)

// A record is a header. On the wire it is little-endian, with count and start sharing their places
// with operand and expected.
type record struct {
	kind      kind
	detached  bool
	exclusive bool
	slot      uint8
	number    reflect.Kind
	code      osc.Code
	window    uint32
	length    int // It is the payload's, or that of the payload that is asked for.
	offset    int

	count, start      int // The record begins at start in the place's packed stream.
	operand, expected uint64
}

const (
	flagDetached = 1 << iota
	flagExclusive
)

func (h *record) appendTo(batch []byte) []byte {
	var flags uint8
	if h.detached {
		flags |= flagDetached
	}
	if h.exclusive {
		flags |= flagExclusive
	}
	batch = append(batch, byte(h.kind), flags, h.slot, byte(h.number), byte(h.code), 0, 0, 0)
	batch = binary.LittleEndian.AppendUint32(batch, h.window)
	batch = binary.LittleEndian.AppendUint32(batch, uint32(h.length))
	batch = binary.LittleEndian.AppendUint64(batch, uint64(h.offset))
	batch = binary.LittleEndian.AppendUint64(batch, uint64(h.count)|h.operand)
	return binary.LittleEndian.AppendUint64(batch, uint64(h.start)|h.expected)
}

// setLength changes the length of the record that starts a batch.
func setLength(batch []byte, length int) { binary.LittleEndian.PutUint32(batch[12:], uint32(length)) }

// inline returns the bytes that follow the header in its batch.
func (h *record) inline() int {
	if h.detached || h.kind == kindGet {
		return 0
	}
	return h.length
}

func (h *record) atomic() osc.Atomic {
	return osc.Atomic{Kind: h.number, Code: h.code, Operand: h.operand, Expected: h.expected}
}

var (
	errCutShort = errors.New("a record is cut short")
	errTooLong  = errors.New("a payload is too long, or detached where none may be")
)

// read takes the first record of a batch.
func (h *record) read(batch []byte) (payload, rest []byte, err error) {
	if len(batch) < headerSize {
		return nil, nil, errCutShort
	}
	h.kind, h.detached, h.exclusive = kind(batch[0]), batch[1]&flagDetached != 0, batch[1]&flagExclusive != 0
	h.slot, h.number, h.code = batch[2], reflect.Kind(batch[3]), osc.Code(batch[4])
	h.window = binary.LittleEndian.Uint32(batch[8:])
	h.length = int(binary.LittleEndian.Uint32(batch[12:]))
	h.offset = int(binary.LittleEndian.Uint64(batch[16:]))
	h.operand, h.expected = binary.LittleEndian.Uint64(batch[24:]), binary.LittleEndian.Uint64(batch[32:])
	h.count, h.start = int(h.operand), int(h.expected)
	limit := maxInline
	if h.detached {
		limit = maxDetached
	}
	mayDetach := h.slot == 0 && (h.kind == kindPut || h.kind == kindGet || h.kind == kindReply)
	switch batch = batch[headerSize:]; {
	case h.length > limit || h.detached && !mayDetach:
		return nil, nil, errTooLong
	case h.inline() > len(batch):
		return nil, nil, errCutShort
	}
	return batch[:h.inline()], batch[h.inline():], nil
}
