package coll

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// dispatch offers a call to the communicator's contexts, best first, until one takes it.
func (c *Comm) dispatch(kind Kind, offer func(Context) error) error {
	if len(c.world) == 1 {
		_ = offer(alone{c}) // which cannot fail
		return c.err
	}
	if c.bidders == nil {
		c.makeContexts()
	}
	mark := len(c.held)
	for _, b := range c.bidders {
		c.kind, c.module = kind, b.module
		err := offer(b.Context)
		if err == nil && c.settled(mark) {
			return nil
		}
		if err != ErrSkip { //nolint:errorlint // it is never wrapped
			return c.settle(err, mark)
		}
	}
	return fmt.Errorf("no coll component takes %v", kind)
}

// settled reports whether a call has left no error, no open transfer and no scratch memory past a mark.
func (c *Comm) settled(mark int) bool {
	return c.err == nil && len(c.transfers) == 0 && len(c.held) == mark
}

// settle ends a context's call.
func (c *Comm) settle(err error, mark int) error {
	if err != nil {
		c.Fail(err)
	}
	c.WaitAll()
	c.releaseScratch(mark)
	return c.err
}

// The methods below let a context build on other collectives. They run at once,
// through the communicator's own contexts, and their arguments must keep the rules of the interface.

// Barrier runs the best [Barrierer].
func (c *Comm) Barrier() error {
	return c.dispatch(Barrier, func(m Context) error {
		if m, ok := m.(Barrierer); ok {
			return m.Barrier()
		}
		return ErrSkip
	})
}

// Bcast runs the best [Bcaster].
func (c *Comm) Bcast(buf datatype.Buffer, root int) error {
	return c.dispatch(Bcast, func(m Context) error {
		if m, ok := m.(Bcaster); ok {
			return m.Bcast(buf, root)
		}
		return ErrSkip
	})
}

// Gather runs the best [Gatherer].
func (c *Comm) Gather(dst, src datatype.Buffer, root int) error {
	return c.dispatch(Gather, func(m Context) error {
		if m, ok := m.(Gatherer); ok {
			return m.Gather(dst, src, root)
		}
		return ErrSkip
	})
}

// Gatherv runs the best [Gatherver].
func (c *Comm) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	return c.dispatch(Gatherv, func(m Context) error {
		if m, ok := m.(Gatherver); ok {
			return m.Gatherv(dst, src, root)
		}
		return ErrSkip
	})
}

// Scatter runs the best [Scatterer].
func (c *Comm) Scatter(dst, src datatype.Buffer, root int) error {
	return c.dispatch(Scatter, func(m Context) error {
		if m, ok := m.(Scatterer); ok {
			return m.Scatter(dst, src, root)
		}
		return ErrSkip
	})
}

// Scatterv runs the best [Scatterver].
func (c *Comm) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	return c.dispatch(Scatterv, func(m Context) error {
		if m, ok := m.(Scatterver); ok {
			return m.Scatterv(dst, src, root)
		}
		return ErrSkip
	})
}

// Allgather runs the best [Allgatherer].
func (c *Comm) Allgather(dst, src datatype.Buffer) error {
	return c.dispatch(Allgather, func(m Context) error {
		if m, ok := m.(Allgatherer); ok {
			return m.Allgather(dst, src)
		}
		return ErrSkip
	})
}

// Allgatherv runs the best [Allgatherver].
func (c *Comm) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	return c.dispatch(Allgatherv, func(m Context) error {
		if m, ok := m.(Allgatherver); ok {
			return m.Allgatherv(dst, src)
		}
		return ErrSkip
	})
}

// Alltoall runs the best [Alltoaller].
func (c *Comm) Alltoall(dst, src datatype.Buffer) error {
	return c.dispatch(Alltoall, func(m Context) error {
		if m, ok := m.(Alltoaller); ok {
			return m.Alltoall(dst, src)
		}
		return ErrSkip
	})
}

// Alltoallv runs the best [Alltoallver].
func (c *Comm) Alltoallv(dst, src []datatype.Buffer) error {
	return c.dispatch(Alltoallv, func(m Context) error {
		if m, ok := m.(Alltoallver); ok {
			return m.Alltoallv(dst, src)
		}
		return ErrSkip
	})
}

// Reduce runs the best [Reducer].
func (c *Comm) Reduce(dst, src []byte, k op.Kernel, root int) error {
	return c.dispatch(Reduce, func(m Context) error {
		if m, ok := m.(Reducer); ok {
			return m.Reduce(dst, src, k, root)
		}
		return ErrSkip
	})
}

// Allreduce runs the best [Allreducer].
func (c *Comm) Allreduce(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Allreduce, func(m Context) error {
		if m, ok := m.(Allreducer); ok {
			return m.Allreduce(dst, src, k)
		}
		return ErrSkip
	})
}

// ReduceScatter runs the best [ReduceScatterer].
func (c *Comm) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	return c.dispatch(ReduceScatter, func(m Context) error {
		if m, ok := m.(ReduceScatterer); ok {
			return m.ReduceScatter(dst, src, bounds, k)
		}
		return ErrSkip
	})
}

// Scan runs the best [Scanner].
func (c *Comm) Scan(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Scan, func(m Context) error {
		if m, ok := m.(Scanner); ok {
			return m.Scan(dst, src, k)
		}
		return ErrSkip
	})
}

// Exscan runs the best [Exscanner].
func (c *Comm) Exscan(dst, src []byte, k op.Kernel) error {
	return c.dispatch(Exscan, func(m Context) error {
		if m, ok := m.(Exscanner); ok {
			return m.Exscan(dst, src, k)
		}
		return ErrSkip
	})
}
