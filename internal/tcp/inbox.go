package tcp

import (
	"encoding/binary"
	"fmt"
)

// An inbox turns the bytes from one peer back into frames and bodies.
type inbox struct {
	buffer  []byte // It holds the start of a record, or what Peek has read, or is nil.
	taken   int    // This much of it has been consumed.
	landing []byte // This part of a streamed body has yet to come.
}

// room returns where the next bytes belong. A call to filled must follow, if only with 0.
func (in *inbox) room(buffers *pool) []byte {
	if len(in.landing) > 0 {
		return in.landing[:min(len(in.landing), pieceSize)]
	}
	if in.buffer == nil {
		in.buffer = buffers.get()
	} else if in.taken > 0 {
		in.buffer, in.taken = append(in.buffer[:0], in.buffer[in.taken:]...), 0
	}
	room := in.buffer[len(in.buffer):cap(in.buffer)]
	return room[:min(len(room), pieceSize)]
}

// extend takes n more bytes in the room, which are no part of a landing, and passes nothing on.
func (in *inbox) extend(n int) { in.buffer = in.buffer[:len(in.buffer)+n] }

// first returns the first record if it is a frame, and reports whether more bytes are needed to tell.
func (in *inbox) first(maxFrame int) (frame []byte, incomplete bool) {
	r, used, err := nextRecord(in.buffer[in.taken:], maxFrame)
	if r.body > 0 {
		return nil, false
	}
	return r.frame, used == 0 && err == nil
}

func (in *inbox) dropFirst() {
	in.taken += lengthSize + int(binary.LittleEndian.Uint32(in.buffer[in.taken:]))
}

// filled passes on whatever n more bytes in the room have completed, for as long as the engine runs.
func (in *inbox) filled(n int, l *Link) error {
	if len(in.landing) > 0 {
		in.land(n, l)
		return nil
	}
	if in.buffer == nil {
		return nil
	}
	in.extend(n)
	rest, err := in.dispatch(in.buffer[in.taken:], l)
	if in.taken = len(in.buffer) - len(rest); len(rest) == 0 {
		l.source.buffers.put(in.buffer)
		in.buffer, in.taken = nil, 0
	}
	return err
}

func (in *inbox) dispatch(data []byte, l *Link) (rest []byte, err error) {
	for err == nil && l.source.engine.Err() == nil {
		var r record
		var used int
		if r, used, err = nextRecord(data, l.source.buffers.maxFrame); used == 0 {
			return data, err
		}
		switch data = data[used:]; {
		case r.body > 0:
			data, err = in.beginBody(r, data, l)
		case r.frame != nil:
			l.source.sink.Deliver(l.peer, r.frame)
		case r.signal == paddingRequest:
			l.pad(padding)
		}
	}
	return nil, err
}

// beginBody lands as much of a body as data has, and returns what follows.
func (in *inbox) beginBody(head record, data []byte, l *Link) (rest []byte, err error) {
	memory := l.source.sink.Land(l.peer, head.frame, head.body)
	if len(memory) != head.body {
		return nil, fmt.Errorf("it sent a body of %d bytes that nothing expects", head.body)
	}
	in.landing = memory
	n := copy(memory, data)
	in.land(n, l)
	return data[n:], nil
}

func (in *inbox) land(n int, l *Link) {
	if in.landing = in.landing[n:]; len(in.landing) == 0 {
		in.landing = nil
		l.source.sink.Landed(l.peer)
	}
}
