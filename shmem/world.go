package shmem

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/mpi"
)

// A World is the team of all PEs, and their symmetric heap.
type World struct{ *Team }

// A domain is one PE's state of a World.
type domain struct {
	comm   *mpi.Comm // It is the world team's. Only Mutexes send point-to-point messages on it.
	window *core.Window
	open   context.Context // It ends at Close.
	end    context.CancelFunc

	allocating sync.Mutex // It is held throughout the collectives that use these fields.
	heap       *heap
	blocks     map[*block]struct{}
	allocated  int // It counts the calls of Alloc.

	mu      sync.Mutex // It is never held while waiting.
	teams   map[*mpi.Comm]struct{}
	mutexes []*Mutex

	slots   slots
	strides strides
}

// Main joins the job, runs body and leaves the job. If joining or body fails, it prints the error
// with the PE's number and aborts the job with status 1. ctx ends when the job fails.
//
// A program started without a launcher is a job of one PE.
func Main(body func(ctx context.Context, world *World) error, opts ...mpi.Option) {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		if body == nil {
			return noJobError("Main", "body is nil")
		}
		world, err := Open(c)
		if err != nil {
			return err
		}
		if err := body(ctx, world); err != nil || world.domain.open.Err() != nil {
			return err
		}
		return world.Close()
	}, opts...)
}

// Open makes the ranks of c the PEs of a new World, for programs that mix MPI and SHMEM. It is
// collective, and fails on all ranks or on none. The World's traffic is apart from c's.
func Open(c *mpi.Comm) (*World, error) {
	comm, err := c.Dup()
	if err != nil {
		return nil, err
	}
	d := &domain{comm: comm, blocks: map[*block]struct{}{}, teams: map[*mpi.Comm]struct{}{comm: {}}}
	if err := d.makeHeap(); err != nil {
		err = (*core.Comm)(comm).CallError("Open", err)
		_ = comm.Free() // This can only repeat err.
		return nil, err
	}
	d.open, d.end = context.WithCancel(context.Background())
	return &World{&Team{comm, d}}, nil
}

func (d *domain) makeHeap() error {
	size, variable, failure := heapSize()
	key := fmt.Sprintf("has a heap of %d bytes", size)
	err := agree(d.comm, "Open", agreement.Vote{Key: key, Terms: fmt.Sprintf("%s (oshrun -x %s gives all one size)", key, variable), Failure: failure})
	if err != nil {
		return err
	}
	if d.window, err = (*core.Comm)(d.comm).NewWindow(core.WindowPlan{Allocate: true, Size: aligned(size), Unit: 1}); err != nil {
		return fmt.Errorf("making the symmetric heap, whose size %s sets: %w", variable, err)
	}
	d.heap = newHeap(d.window.Shared(d.window.Rank()), variable)
	return nil
}

// state returns nil for a nil or zero World.
func (w *World) state() *domain {
	if w == nil || w.Team == nil {
		return nil
	}
	return w.domain
}

// Fence makes this PE's puts and atomic updates so far take effect before its later ones to the same
// PE. It completes nothing, and is not collective.
func (w *World) Fence() error {
	d := w.state()
	if d == nil {
		return noJobError("Fence", nilWorld)
	}
	return d.fail("Fence", d.window.Order())
}

// Quiet completes every operation that this PE has started, on all PEs. It is not collective.
func (w *World) Quiet() error {
	d := w.state()
	if d == nil {
		return noJobError("Quiet", nilWorld)
	}
	return d.fail("Quiet", d.window.FlushAll())
}

// Abort ends the whole job and does not return. The launcher's exit status is code modulo 256, or 1
// if that is 0.
func (w *World) Abort(code int) {
	var comm *mpi.Comm
	if d := w.state(); d != nil {
		comm = d.comm
	}
	comm.Abort(code)
}

// Close is collective. It unlocks the Mutexes that this PE holds, completes all operations, and frees
// the heap and the teams. Calls that are waiting then, and later ones, fail with mpi.ErrClosed.
func (w *World) Close() error {
	d := w.state()
	if d == nil {
		return nil
	}
	defer d.window.Releasing("Close")()
	return d.fail("Close", d.close())
}

func (d *domain) close() error {
	if err := d.unlockAll(); err != nil {
		return err
	}
	d.allocating.Lock()
	defer d.allocating.Unlock()
	if err := d.barrier("Close", agreement.Vote{Terms: "closes the world"}); err != nil {
		return err
	}
	d.end()
	for b := range d.blocks {
		b.retire(errClosed)
	}
	err := d.window.Free()
	d.mu.Lock()
	defer d.mu.Unlock()
	for comm := range d.teams {
		err = cmp.Or(err, comm.Free())
	}
	d.blocks, d.teams, d.mutexes = nil, nil, nil
	return err
}

// barrier is Quiet, and then agree among all PEs.
func (d *domain) barrier(call string, vote agreement.Vote) error {
	if err := d.window.FlushAll(); err != nil {
		return err
	}
	return agree(d.comm, call, vote)
}

// agree is a barrier that fails on all PEs of c unless they vote alike and none has a failure.
func agree(c *mpi.Comm, call string, vote agreement.Vote) error {
	vote.Noun = "PE"
	return (*core.Comm)(c).Agree(call, vote)
}
