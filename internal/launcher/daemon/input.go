package daemon

import (
	"fmt"
	"math"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/launcher/spool"
)

// inputInMemory is how much input may wait for a rank before more goes to a file.
const inputInMemory = 16 << 20

// A chunk is some input, which the host's ranks share.
type chunk struct {
	data    []byte // It is nil if it is spooled.
	spooled spool.Extent
}

// queueInput queues input for the ranks that read it. Empty data ends it.
func (d *daemon) queueInput(data []byte) {
	var spooled *chunk
	for _, r := range d.ranks {
		switch {
		case r.input == nil:
		case len(data) == 0:
			r.input.Close()
		case r.unread.Add(int64(len(data))) <= inputInMemory:
			r.input.Put(chunk{data: data})
		default:
			if spooled == nil {
				extent, err := d.spool.Put(data)
				if err != nil {
					r.inputFailed(err)
					return
				}
				spooled = &chunk{spooled: extent}
			}
			r.input.Put(*spooled)
		}
	}
}

func (r *rank) inputFailed(err error) {
	r.report(protocol.Refused, 1, fmt.Appendf(nil, "cannot keep the input that it has yet to read: %v", err))
}

func (r *rank) writeInput() {
	defer r.stdin.Close()
	for c := range r.input.All {
		var err error
		if c.data == nil {
			if c.data, err = c.spooled.Read(); err != nil {
				r.inputFailed(err)
				return
			}
		}
		if _, err := r.stdin.Write(c.data); err != nil {
			r.input.Close()
			r.unread.Store(math.MinInt64) // Nothing more is spooled for it.
			r.report(protocol.Consumed, -1, nil)
			return
		}
		r.unread.Add(-int64(len(c.data)))
		r.report(protocol.Consumed, len(c.data), nil)
	}
}
