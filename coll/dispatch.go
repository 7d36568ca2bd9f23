package coll

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A call tries the communicator's contexts, best first, until one takes it. That of tuned takes
// any. Each method has a loop of its own, since a closure would cost a short collective a few percent.

// begin returns how many scratch buffers are older than the call, and so must outlive it.
func (c *Comm) begin() (mark int) {
	if c.candidates == nil {
		c.makeContexts()
	}
	return len(c.held)
}

func (c *Comm) candidate(kind Kind, i int) Context {
	c.kind, c.module = kind, c.candidates[i].module
	return c.candidates[i].Context
}

// taken reports whether a context's answer ends the call.
func (c *Comm) taken(err error, mark int) bool {
	return err == nil && c.isClean(mark) || c.endCall(err, mark)
}

// isClean reports whether a call has left no error, no open transfer and no scratch memory past a mark.
func (c *Comm) isClean(mark int) bool {
	return c.err == nil && len(c.transfers) == 0 && len(c.held) == mark
}

// endCall waits for a context's transfers and releases its scratch memory, unless it has declined the call.
func (c *Comm) endCall(err error, mark int) (taken bool) {
	if err == ErrSkip { //nolint:errorlint // it is never wrapped
		return false
	}
	if err != nil {
		c.Fail(err)
	}
	c.WaitAll()
	c.releaseScratch(mark)
	return true
}

// The methods below let a context build on other collectives. They run at once,
// through the communicator's own contexts, and their arguments must keep the rules of the interface.

// Barrier runs the best [Barrierer].
func (c *Comm) Barrier() error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Barrier, i).(Barrierer); ok && c.taken(m.Barrier(), mark) {
			return c.err
		}
	}
}

// Bcast runs the best [Bcaster].
func (c *Comm) Bcast(buf datatype.Buffer, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Bcast, i).(Bcaster); ok && c.taken(m.Bcast(buf, root), mark) {
			return c.err
		}
	}
}

// Gather runs the best [Gatherer].
func (c *Comm) Gather(dst, src datatype.Buffer, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Gather, i).(Gatherer); ok && c.taken(m.Gather(dst, src, root), mark) {
			return c.err
		}
	}
}

// Gatherv runs the best [Gatherver].
func (c *Comm) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Gatherv, i).(Gatherver); ok && c.taken(m.Gatherv(dst, src, root), mark) {
			return c.err
		}
	}
}

// Scatter runs the best [Scatterer].
func (c *Comm) Scatter(dst, src datatype.Buffer, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Scatter, i).(Scatterer); ok && c.taken(m.Scatter(dst, src, root), mark) {
			return c.err
		}
	}
}

// Scatterv runs the best [Scatterver].
func (c *Comm) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Scatterv, i).(Scatterver); ok && c.taken(m.Scatterv(dst, src, root), mark) {
			return c.err
		}
	}
}

// Allgather runs the best [Allgatherer].
func (c *Comm) Allgather(dst, src datatype.Buffer) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Allgather, i).(Allgatherer); ok && c.taken(m.Allgather(dst, src), mark) {
			return c.err
		}
	}
}

// Allgatherv runs the best [Allgatherver].
func (c *Comm) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Allgatherv, i).(Allgatherver); ok && c.taken(m.Allgatherv(dst, src), mark) {
			return c.err
		}
	}
}

// Alltoall runs the best [Alltoaller].
func (c *Comm) Alltoall(dst, src datatype.Buffer) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Alltoall, i).(Alltoaller); ok && c.taken(m.Alltoall(dst, src), mark) {
			return c.err
		}
	}
}

// Alltoallv runs the best [Alltoallver].
func (c *Comm) Alltoallv(dst, src []datatype.Buffer) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Alltoallv, i).(Alltoallver); ok && c.taken(m.Alltoallv(dst, src), mark) {
			return c.err
		}
	}
}

// Reduce runs the best [Reducer].
func (c *Comm) Reduce(dst, src []byte, k op.Kernel, root int) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Reduce, i).(Reducer); ok && c.taken(m.Reduce(dst, src, k, root), mark) {
			return c.err
		}
	}
}

// Allreduce runs the best [Allreducer].
func (c *Comm) Allreduce(dst, src []byte, k op.Kernel) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Allreduce, i).(Allreducer); ok && c.taken(m.Allreduce(dst, src, k), mark) {
			return c.err
		}
	}
}

// ReduceScatter runs the best [ReduceScatterer].
func (c *Comm) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(ReduceScatter, i).(ReduceScatterer); ok && c.taken(m.ReduceScatter(dst, src, bounds, k), mark) {
			return c.err
		}
	}
}

// Scan runs the best [Scanner].
func (c *Comm) Scan(dst, src []byte, k op.Kernel) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Scan, i).(Scanner); ok && c.taken(m.Scan(dst, src, k), mark) {
			return c.err
		}
	}
}

// Exscan runs the best [Exscanner].
func (c *Comm) Exscan(dst, src []byte, k op.Kernel) error {
	for i, mark := 0, c.begin(); ; i++ {
		if m, ok := c.candidate(Exscan, i).(Exscanner); ok && c.taken(m.Exscan(dst, src, k), mark) {
			return c.err
		}
	}
}
