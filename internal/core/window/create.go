package window

import (
	"encoding/binary"
	"fmt"

	"github.com/starling-mpi/starling/internal/sys/inuse"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
)

// A Group is the ranks of a window, with a space for collectives that is the window's alone.
type Group interface {
	osc.Group
	Barrier(call string) error
	// Releasing marks a call that only releases, and so may give up, until end is called.
	Releasing(call string) (end func())
	// Free ends the space. It involves no other rank.
	Free()
	// BadRank returns the error for a rank outside the group.
	BadRank(rank int) error
	// Error gives an error its final form. A negative peer is none.
	Error(call string, peer int, cause error) error
}

// A Plan is what one rank asks of a new window.
type Plan struct {
	Allocate bool
	Size     int    // It counts bytes.
	Memory   []byte // It is unused with Allocate.
	Element  int    // All ranks must agree on this size of the user's elements.
	Failure  error  // It says why this rank cannot take part.
}

// New makes a window on all ranks of a group, or fails on all. It owns the group either way.
func (m *Manager) New(g Group, plan Plan) (*Window, error) {
	w := &Window{manager: m, group: g, engine: m.engine, idle: make(chan struct{}, 1), unhold: func() {}}
	if len(plan.Memory) > 0 {
		w.unhold = inuse.Hold(plan.Memory)
	}
	sizes, err := agree(g, plan)
	if err == nil {
		w.component, err = m.module.NewWindow(g, osc.Spec{Sizes: sizes, Allocate: plan.Allocate, Memory: plan.Memory})
	}
	if err != nil {
		w.unhold()
		g.Free()
		return nil, err
	}
	w.targets = make([]target, len(sizes))
	for rank, size := range sizes {
		memory, atomics := w.component.Memory(rank)
		w.targets[rank] = target{size: size, memory: memory, atomics: atomics && memory != nil}
	}
	w.allocated = plan.Allocate
	m.add(w)
	return w, nil
}

// agree returns each rank's size, if the plans fit together.
func agree(g Group, plan Plan) ([]int, error) {
	mine := binary.LittleEndian.AppendUint64(nil, uint64(plan.Size))
	if plan.Allocate {
		mine = append(mine, "allocates a window"...)
	} else {
		mine = append(mine, "brings its own memory"...)
	}
	plans, err := g.Exchange(fmt.Appendf(mine, " of %d-byte elements", plan.Element), plan.Failure)
	if err != nil {
		return nil, err
	}
	sizes := make([]int, len(plans))
	for rank, theirs := range plans {
		if string(theirs[8:]) != string(plans[0][8:]) {
			return nil, fmt.Errorf("%w: rank 0 %s, and rank %d %s", job.ErrMismatch, plans[0][8:], rank, theirs[8:])
		}
		sizes[rank] = int(binary.LittleEndian.Uint64(theirs))
	}
	return sizes, nil
}

// A Handle is embedded in mpi.Window, so that package shmem can reach the Window under one although
// package mpi exports no way to.
type Handle struct{ window *Window }

// HandleOf returns a Handle of w.
func HandleOf(w *Window) Handle { return Handle{w} }

// Unwrap undoes HandleOf.
func Unwrap(h Handle) *Window { return h.window }

func (h Handle) bytes() *Window { return h.window }

// Of returns the Window under an mpi.Window.
func Of(h interface{ bytes() *Window }) *Window { return h.bytes() }
