package check

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/job"
)

// Collectives is the coll.Monitor that compares the ranks' calls. If they disagree, all ranks get the
// same error and none runs the call, so the communicator stays usable.
func Collectives(c *coll.Comm, call coll.Call) (after func(), err error) {
	return nil, compareCalls(c, call)
}

// A callRecord is what all ranks must agree on about a call.
type callRecord struct {
	Words  [96]byte // They name the kind, the operation and the root.
	Data   shape    // It describes one rank's part.
	Counts uint64   // It is a hash of ReduceScatter's counts.
}

func (c *callRecord) String() string {
	if c.Data.Bytes == 0 {
		return text(c.Words[:])
	}
	return fmt.Sprintf("%s on %v", text(c.Words[:]), c.Data)
}

// compareCalls compares each rank's call with rank 0's, and then the parts of a v form in pairs.
func compareCalls(c *coll.Comm, call coll.Call) error {
	mine := recordOf(c, &call)
	first := mine
	if err := c.Bcast(datatype.Ptr(&first), 0); err != nil {
		return err
	}
	var complaint error
	if about := difference(&first, &mine, reduces(call.Kind)); about != "" {
		complaint = fmt.Errorf("about %s: rank 0 calls %v, but rank %d calls %v", about, &first, c.Rank(), &mine)
	}
	if err := share(c, complaint); err != nil {
		return err
	}
	if sends, receives := parts(c, &call); sends != nil {
		return compareParts(c, sends, receives)
	}
	return nil
}

func reduces(kind coll.Kind) bool {
	return slices.Contains([]coll.Kind{coll.Reduce, coll.Allreduce, coll.ReduceScatter, coll.Scan, coll.Exscan}, kind)
}

func recordOf(c *coll.Comm, call *coll.Call) (mine callRecord) {
	words := call.Kind.String()
	switch call.Kind {
	case coll.Bcast, coll.Gather, coll.Gatherv, coll.Scatter, coll.Scatterv, coll.Reduce:
		words += fmt.Sprintf(" with root %d", call.Root)
	}
	if reduces(call.Kind) {
		words += fmt.Sprintf(" by %v", call.Op)
	}
	copy(mine.Words[:], words)

	switch kind := call.Kind; {
	case kind == coll.Bcast || kind == coll.Scatter:
		mine.Data = shapeOf(call.Dst)
	case kind == coll.Alltoall:
		mine.Data = shapeOf(c.Block(call.Src, 0))
	case kind == coll.Gather || kind == coll.Allgather || reduces(kind):
		mine.Data = shapeOf(call.Src)
	}
	if call.Kind == coll.ReduceScatter {
		mine.Counts = hashCounts(c.Size(), call)
	}
	return mine
}

// hashCounts hashes the bytes that ReduceScatter gives each rank.
func hashCounts(ranks int, call *coll.Call) uint64 {
	h := fnv.New64a()
	for rank := range ranks {
		size := call.Dst.Size()
		if call.Counts != nil {
			size = call.Counts[rank] * call.Src.Type().Size()
		}
		fmt.Fprintln(h, size)
	}
	return h.Sum64()
}

// difference returns what two records disagree about, or "".
func difference(a, b *callRecord, operands bool) string {
	switch {
	case a.Words != b.Words:
		return "the call"
	case a.Data.Bytes != b.Data.Bytes:
		return "sizes"
	case !a.Data.matches(b.Data) || operands && !a.Data.equals(b.Data):
		return "types"
	case a.Counts != b.Counts:
		return "counts"
	}
	return ""
}

// parts returns what a v form sends to each rank and receives from each, or nil for another call.
func parts(c *coll.Comm, call *coll.Call) (sends, receives []datatype.Buffer) {
	withRoot := func(b datatype.Buffer) []datatype.Buffer {
		all := make([]datatype.Buffer, c.Size())
		all[call.Root] = b
		return all
	}
	switch call.Kind {
	case coll.Gatherv:
		return withRoot(call.Src), call.Dsts
	case coll.Scatterv:
		return append([]datatype.Buffer{}, call.Srcs...), withRoot(call.Dst)
	case coll.Allgatherv:
		return slices.Repeat([]datatype.Buffer{call.Src}, c.Size()), call.Dsts
	case coll.Alltoallv:
		return call.Srcs, call.Dsts
	}
	return nil, nil
}

func compareParts(c *coll.Comm, sends, receives []datatype.Buffer) error {
	offers, offered := make([]shape, c.Size()), make([]shape, c.Size())
	for rank, b := range sends {
		offers[rank] = shapeOf(b)
	}
	if err := c.Alltoall(datatype.Slice(offered), datatype.Slice(offers)); err != nil {
		return err
	}
	for rank, b := range receives {
		if want := shapeOf(b); !offered[rank].matches(want) {
			return share(c, fmt.Errorf("about a part: rank %d sends %v, but rank %d expects %v", rank, offered[rank], c.Rank(), want))
		}
	}
	return share(c, nil)
}

// share gives all ranks the error of the lowest rank that has a complaint.
func share(c *coll.Comm, complaint error) error {
	err := agreement.Reach(c, agreement.Vote{Failure: complaint})
	if failed, ok := errors.AsType[*agreement.Failed](err); ok {
		return fmt.Errorf("%w %s", job.ErrMismatch, failed.Text)
	}
	return err
}
