package mpigob

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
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

// agree ends a collective. If any rank has failed, all fail.
func agree(c *mpi.Comm, call string, encodeErr, decodeErr error) error {
	if errors.Is(decodeErr, errNoValue) { // Its sender has the cause.
		decodeErr = nil
	}
	mine := cmp.Or(encodeErr, decodeErr)
	err := (*core.Comm)(c).Agree("mpigob."+call, agreement.Vote{Failure: mine})
	if failed, ok := errors.AsType[*agreement.Failed](err); ok {
		mine = fmt.Errorf("rank %d has failed: %s", failed.Rank, failed.Text)
	} else if mine == nil {
		return (*core.Comm)(c).CallError("mpigob."+call, err)
	}
	return failure(c, call, mine)
}
