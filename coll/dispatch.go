package coll

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// dispatch offers a call to the contexts that implement its collective, best first, until one takes it.
func (c *Comm) dispatch(kind Kind, offer func(Context) error) error {
	if len(c.candidates) == 0 {
		c.makeContexts()
	}
	mark := len(c.held) // Older scratch memory must outlive the call.
	for i := range c.candidates {
		each := &c.candidates[i]
		if !each.kinds.has(kind) || each.serial && !c.hasTurn {
			continue
		}
		used := each.comm
		used.kind, used.module = kind, each.module
		err := offer(each.Context)
		if err == nil && used.isClean(mark) || c.endOffer(used, err, mark) {
			return c.err
		}
	}
	c.Fail(fmt.Errorf("no coll component takes %v; link in the built-in ones, as package mpi does", kind))
	return c.err
}

// isClean reports whether a call has left no error, no open transfer and no scratch memory past a mark.
func (c *Comm) isClean(mark int) bool {
	return c.err == nil && len(c.transfers) == 0 && len(c.held) == mark
}

// endOffer waits for the transfers that a context has left open on the Comm that it has used. Unless it has
// declined the call, it also releases its scratch memory.
func (c *Comm) endOffer(used *Comm, err error, mark int) (taken bool) {
	taken = err != ErrSkip //nolint:errorlint // it is never wrapped
	if taken && err != nil && c.err == nil {
		c.Fail(err)
	}
	if used != c { // The turn may pass next.
		used.waitWithSubsets()
	}
	if taken {
		c.WaitAll()
		c.releaseScratch(mark)
	}
	return taken
}

// Announce says that a context takes its call, and names the algorithm for coll_base_verbose. If the context is a
// concurrent one, later calls may start from then on.
func (c *Comm) Announce(algorithm string) {
	if c.concurrent || c.queue.set.watched {
		c.announce(algorithm)
	}
}

func (c *Comm) announce(algorithm string) {
	if set := c.queue.set; set.watched && (c.task == nil || c.task.attempts == 0) {
		set.report(c, algorithm)
	}
	if c == &c.root {
		c.passTurn()
	}
}

// The methods below let a context build on other collectives. They run at once,
// through the communicator's own contexts, and their arguments must keep the rules of the interface.
// Their errors are recorded as those of transfers are, so a caller need not check them.

// Barrier runs the best [Barrierer].
func (c *Comm) Barrier() error {
	return c.dispatch(Barrier, func(x Context) error { return x.(Barrierer).Barrier() })
}

// Bcast runs the best [Bcaster].
func (c *Comm) Bcast(buf datatype.Buffer, root int) error {
	return c.dispatch(Bcast, func(x Context) error { return x.(Bcaster).Bcast(buf, root) })
}

// Gather runs the best [Gatherer].
func (c *Comm) Gather(dst, src datatype.Buffer, root int) error {
	return c.dispatch(Gather, func(x Context) error { return x.(Gatherer).Gather(dst, src, root) })
}

// Gatherv runs the best [Gatherver].
func (c *Comm) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	return c.dispatch(Gatherv, func(x Context) error { return x.(Gatherver).Gatherv(dst, src, root) })
}

// Scatter runs the best [Scatterer].
func (c *Comm) Scatter(dst, src datatype.Buffer, root int) error {
	return c.dispatch(Scatter, func(x Context) error { return x.(Scatterer).Scatter(dst, src, root) })
}

// Scatterv runs the best [Scatterver].
func (c *Comm) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	return c.dispatch(Scatterv, func(x Context) error { return x.(Scatterver).Scatterv(dst, src, root) })
}

// Allgather runs the best [Allgatherer].
func (c *Comm) Allgather(dst, src datatype.Buffer) error {
	return c.dispatch(Allgather, func(x Context) error { return x.(Allgatherer).Allgather(dst, src) })
}

// Allgatherv runs the best [Allgatherver].
func (c *Comm) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	return c.dispatch(Allgatherv, func(x Context) error { return x.(Allgatherver).Allgatherv(dst, src) })
}

// Alltoall runs the best [Alltoaller].
func (c *Comm) Alltoall(dst, src datatype.Buffer) error {
	return c.dispatch(Alltoall, func(x Context) error { return x.(Alltoaller).Alltoall(dst, src) })
}

// Alltoallv runs the best [Alltoallver].
func (c *Comm) Alltoallv(dst, src []datatype.Buffer) error {
	return c.dispatch(Alltoallv, func(x Context) error { return x.(Alltoallver).Alltoallv(dst, src) })
}

// Reduce runs the best [Reducer].
func (c *Comm) Reduce(dst, src []byte, k op.Kernel, root int) error {
	return c.dispatch(Reduce, func(x Context) error { return x.(Reducer).Reduce(dst, src, k, root) })
}

// Allreduce runs the best [Allreducer].
func (c *Comm) Allreduce(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Allreduce, func(x Context) error { return x.(Allreducer).Allreduce(dst, src, k) })
}

// ReduceScatter runs the best [ReduceScatterer].
func (c *Comm) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	return c.dispatch(ReduceScatter, func(x Context) error { return x.(ReduceScatterer).ReduceScatter(dst, src, bounds, k) })
}

// Scan runs the best [Scanner].
func (c *Comm) Scan(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Scan, func(x Context) error { return x.(Scanner).Scan(dst, src, k) })
}

// Exscan runs the best [Exscanner].
func (c *Comm) Exscan(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Exscan, func(x Context) error { return x.(Exscanner).Exscan(dst, src, k) })
}
