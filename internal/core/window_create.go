package core

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/internal/sys/inuse"
	"github.com/starling-mpi/starling/osc"
)

// A WindowPlan is what one rank asks of a new window.
type WindowPlan struct {
	Allocate bool
	Size     int          // It counts bytes.
	Memory   []byte       // It is unused with Allocate.
	Unit     int          // An index counts elements of this many bytes. It is the same on all ranks.
	Kind     reflect.Kind // It is that of an element.
	Failure  error        // It says why this rank cannot take part.
}

// NewWindow is collective, and fails on all ranks or on none. The error is a cause.
func (c *Comm) NewWindow(plan WindowPlan) (w *Window, err error) {
	c, kind := c.orNull(), kindNewWindow
	if plan.Allocate {
		kind = kindAllocWindow
	}
	d := Derivation{Terms: fmt.Sprintf("calls %v with %d-byte elements", kind, plan.Unit), Failure: plan.Failure}
	err = c.do(kind, kind.String(), func(parent *coll.Comm) error {
		comm, err := c.session.split(kind.String(), parent, c.local, d)
		if err == nil {
			w, err = newWindow(parent, comm, plan)
		}
		return err
	})
	return w, err
}

// newWindow runs within a collective of parent. The window takes over comm, which has the same ranks.
func newWindow(parent *coll.Comm, comm *Comm, plan WindowPlan) (*Window, error) {
	w := &Window{comm: comm, engine: comm.engine, allocated: plan.Allocate, idle: make(chan struct{}, 1), unhold: func() {}}
	w.unit, w.maxIndex = plan.Unit, MaxOffset/plan.Unit
	if number := (osc.Atomic{Kind: plan.Kind}).Type(); number != nil && number.Size() == plan.Unit {
		w.number = plan.Kind
	}
	if len(plan.Memory) > 0 {
		w.unhold = inuse.Hold(plan.Memory)
	}
	spec, windows := osc.Spec{Sizes: make([]int, comm.Size()), Allocate: plan.Allocate, Memory: plan.Memory}, comm.session.windows
	err := cmp.Or(parent.Allgather(datatype.Slice(spec.Sizes), datatype.Ptr(&plan.Size)), parent.Err())
	if err == nil {
		w.component, err = windows.Module.NewWindow(windowGroup{parent}, spec)
	}
	if err != nil {
		w.unhold()
		comm.release()
		return nil, err
	}
	w.targets = make([]target, len(spec.Sizes))
	for rank, size := range spec.Sizes {
		memory, atomics := w.component.Memory(rank)
		w.targets[rank] = target{size: size, memory: memory, atomics: atomics && memory != nil}
	}
	// The aids to debugging must see each fence, as a collective.
	if fencer, ok := w.component.(osc.Fencer); ok && fencer.CanFence() && comm.audit == nil && comm.session.recorder == nil {
		w.fencer = fencer
	}
	windows.add(w)
	return w, nil
}

// A windowGroup is the osc.Group of the ranks that make a window.
type windowGroup struct{ *coll.Comm }

func (g windowGroup) Exchange(value []byte, failure error) ([][]byte, error) {
	lengths, values, parts := make([]int, g.Size()), make([][]byte, g.Size()), make([]datatype.Buffer, g.Size())
	vote := agreement.Vote{Failure: failure, Value: datatype.Ptr(new(len(value))), Values: datatype.Slice(lengths)}
	if err := cmp.Or(failure, agreement.Reach(g.Comm, vote)); err != nil {
		return nil, err
	}
	for rank, n := range lengths {
		values[rank] = make([]byte, n)
		parts[rank] = datatype.Slice(values[rank])
	}
	return values, cmp.Or(g.Allgatherv(parts, datatype.Slice(value)), g.Err())
}
