package sm

import (
	"encoding/binary"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// A table is a post for ranks that share no sizes. It has an entry for each of some blocks, with its size and its
// place, and then the blocks that are short. The others travel as messages. A reader goes by the size in the entry,
// so it takes the same way as the writer even if it expects another.
type table []byte

const entrySize = 16

func entriesSize(blocks int) int { return blocks * entrySize }

// tableSize returns the length of a table of blocks. The one at index skip is left out.
func (m *communicator) tableSize(blocks []datatype.Buffer, skip int) int {
	size := entriesSize(len(blocks))
	for i := range blocks {
		if n := blocks[i].Size(); i != skip && n <= m.plan.tableLimit {
			size += n
		}
	}
	return size
}

func (m *communicator) fillTable(t table, blocks []datatype.Buffer, skip int) {
	at := entriesSize(len(blocks))
	for i := range blocks {
		n := blocks[i].Size()
		binary.LittleEndian.PutUint64(t[i*entrySize:], uint64(n))
		binary.LittleEndian.PutUint64(t[i*entrySize+8:], uint64(at))
		if i != skip && n <= m.plan.tableLimit {
			blocks[i].PackAt(t[at:][:n], 0)
			at += n
		}
	}
}

func (m *communicator) postTable(blocks []datatype.Buffer, skip int) error {
	room, err := m.segment.reserve(max(m.tableSize(blocks, skip), inlineSize+1)) // A reader cannot tell whether it would fit the cell.
	if err == nil {
		m.fillTable(room, blocks, skip)
		m.segment.publish()
	}
	return err
}

// readTable waits for a rank's table in this step.
func (seg *segment) readTable(rank int) (table, error) {
	c, err := seg.cellOf(rank)
	if err != nil {
		return nil, err
	}
	return seg.rankBlocks[rank].data[c.offset:], nil
}

// takeBlock copies block i of a rank's table to dst, or posts a receive for it. The Comm records a size that differs.
func (m *communicator) takeBlock(dst datatype.Buffer, t table, i, from int) {
	n, at := int(binary.LittleEndian.Uint64(t[i*entrySize:])), binary.LittleEndian.Uint64(t[i*entrySize+8:])
	switch {
	case n > m.plan.tableLimit:
		m.c.Irecv(dst, from)
	case n == dst.Size():
		dst.UnpackAt(t[at:][:n], 0)
	default:
		m.c.Fail(fmt.Errorf("%w about sizes: expected %d bytes from rank %d of the job, got %d", job.ErrMismatch, dst.Size(), m.segment.world[from], n))
	}
}
