package tcp

import (
	"encoding/binary"
	"fmt"
	"math"
)

// After the handshake each direction is a run of records. Numbers are little-endian.
//
//	a frame:          length (4 bytes), the frame
//	a streamed body:  length | streamedBit (4 bytes), the head, the body's length (8 bytes), the body
//	a signal:         padding or a request for it, which Link.askForPadding explains (4 bytes)
const (
	lengthSize     = 4
	bodyLengthSize = 8
	streamedBit    = 1 << 31

	padding, paddingRequest = math.MaxUint32, math.MaxUint32 - 1
)

// FrameLimit is the most that Config.MaxFrame may be.
const FrameLimit = 16 << 20

// A record is a frame, the head of a body, or a signal.
type record struct {
	frame  []byte
	body   int // A body of this length follows, unless it is 0.
	signal uint32
}

// nextRecord parses the start of data, and returns the bytes used: 0 if more have yet to come.
func nextRecord(data []byte, maxFrame int) (r record, used int, err error) {
	if len(data) < lengthSize {
		return record{}, 0, nil
	}
	word := binary.LittleEndian.Uint32(data)
	length := int(word &^ streamedBit)
	if length == 0 || length > maxFrame {
		if word >= paddingRequest {
			return record{signal: word}, lengthSize, nil
		}
		return record{}, 0, fmt.Errorf("it sent a frame of %d bytes, where 1 to %d are allowed", length, maxFrame)
	}
	end := lengthSize + length
	used = end
	if word&streamedBit != 0 {
		used += bodyLengthSize
	}
	if len(data) < used {
		return record{}, 0, nil
	}
	r.frame = data[lengthSize:end:end]
	if word&streamedBit != 0 {
		body := binary.LittleEndian.Uint64(data[end:])
		if body == 0 || body > math.MaxInt {
			return record{}, 0, fmt.Errorf("it announced a body of %d bytes", body)
		}
		r.body = int(body)
	}
	return r, used, nil
}
