package mpigob

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

// A header announces the size of an encoding, in a form that other data is unlikely to have.
type header struct{ size, check int }

const (
	headerMask = 0x6d7069676f62
	maxSize    = 1 << 35 // Gob takes up to 8 GiB, for the value and again for its repairs.
)

func headerOf(data []byte) header { return header{len(data), len(data) ^ headerMask} }

// allocate returns room for an encoding from a rank.
func (h header) allocate(from int) ([]byte, error) {
	if h.check != h.size^headerMask || h.size < 0 || h.size > maxSize {
		return nil, fmt.Errorf("%w: rank %d is not in this call of mpigob", mpi.ErrMismatch, from)
	}
	return make([]byte, h.size), nil
}

func allocateAll(headers []header) (parts [][]byte, buffers []mpi.Buffer, err error) {
	for rank, h := range headers {
		part, err := h.allocate(rank)
		if err != nil {
			return nil, nil, err
		}
		parts, buffers = append(parts, part), append(buffers, mpi.Slice(part))
	}
	return parts, buffers, nil
}

// agree ends a collective. If any rank has failed, all fail with the cause of the first that could not
// encode, or else of the first that could not decode.
func agree(c *mpi.Comm, call string, encodeErr, decodeErr error) error {
	none, mine := 2*c.Size(), cmp.Or(encodeErr, decodeErr)
	order := none
	if encodeErr != nil {
		order = c.Rank()
	} else if decodeErr != nil {
		order = c.Size() + c.Rank()
	}
	first, err := mpi.AllreduceValue(c, order, mpi.Min)
	if err != nil || first == none {
		return err
	}
	culprit, text := first%c.Size(), make([]byte, 2048)
	if first == order {
		copy(text, mine.Error())
	}
	if err := c.Bcast(mpi.Slice(text), culprit); err != nil {
		return err
	}
	if first != order && encodeErr == nil {
		mine = fmt.Errorf("rank %d has failed: %s", culprit, bytes.TrimRight(text, "\x00"))
	}
	return failure(c, call, mine)
}
