package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Allgatherv is Allgather in as many steps as the longest block takes. Shorter ones leave their last posts empty.
func (m *communicator) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	var sizes blockSizes
	for i := range dst {
		sizes.add(dst[i].Size())
	}
	if err := m.begin(m.envelopeForBlocks(coll.Allgatherv, sizes), m.plan.allgatherv(sizes.longest)); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	m.c.Copy(dst[seg.rank], src)
	return seg.inSteps(sizes.longest, m.plan.piece(sizes.longest, 1), func(offset, n int) error {
		start := min(offset, src.Size())
		if err := seg.pack(src, start, min(n, src.Size()-start)); err != nil {
			return err
		}
		for d := 1; d < m.plan.ranks; d++ {
			from := seg.right(d)
			start := min(offset, dst[from].Size())
			if err := seg.unpack(dst[from], start, min(n, dst[from].Size()-start), from); err != nil {
				return err
			}
		}
		seg.heardFromAll()
		return nil
	})
}
