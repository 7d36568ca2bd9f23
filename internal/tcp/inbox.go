package tcp

import (
	"encoding/binary"
	"fmt"
)

// An inbox turns the bytes from one peer back into frames and bodies.
type inbox struct {
	buffer  []byte // It holds the start of a record, or is nil.
	landing []byte // This part of a streamed body has yet to come.
}

// room returns where the next bytes belong. A call to filled must follow, if only with 0.
func (in *inbox) room(buffers *pool) []byte {
	if len(in.landing) > 0 {
		return in.landing[:min(len(in.landing), pieceSize)]
	}
	if in.buffer == nil {
		in.buffer = buffers.get()
	}
	room := in.buffer[len(in.buffer):cap(in.buffer)]
	return room[:min(len(room), pieceSize)]
}

// filled passes on whatever n more bytes in the room have completed, for as long as s runs.
func (in *inbox) filled(n, peer int, s *source) error {
	if len(in.landing) > 0 {
		in.land(n, peer, s.sink)
		return nil
	}
	data := in.buffer[:len(in.buffer)+n]
	rest, err := in.dispatch(data, peer, s)
	switch len(rest) {
	case 0:
		s.buffers.put(in.buffer)
		in.buffer = nil
	case len(data):
		in.buffer = data
	default:
		in.buffer = append(in.buffer[:0], rest...)
	}
	return err
}

func (in *inbox) dispatch(data []byte, peer int, s *source) (rest []byte, err error) {
	for s.engine.Err() == nil {
		r, used, err := nextRecord(data, s.buffers.maxFrame)
		if used == 0 {
			if len(data) < lengthSize || binary.LittleEndian.Uint32(data) < paddingRequest {
				return data, err
			}
			if l := s.links[peer]; l != nil && binary.LittleEndian.Uint32(data) == paddingRequest {
				l.pad(padding)
			}
			data = data[lengthSize:]
			continue
		}
		data = data[used:]
		if r.body == 0 {
			s.sink.Deliver(peer, r.frame)
			continue
		}
		memory := s.sink.Land(peer, r.frame, r.body)
		if len(memory) != r.body {
			return nil, fmt.Errorf("it sent a body of %d bytes that nothing expects", r.body)
		}
		in.landing = memory
		n := copy(memory, data)
		data = data[n:]
		in.land(n, peer, s.sink)
	}
	return nil, nil
}

func (in *inbox) land(n, peer int, sink Sink) {
	if in.landing = in.landing[n:]; len(in.landing) == 0 {
		in.landing = nil
		sink.Landed(peer)
	}
}
