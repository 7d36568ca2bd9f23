package am

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
)

// A Window implements osc.Fencer.
type Window struct {
	module      *Module
	members     []int // It has each rank's rank in the Module's context.
	id          uint32
	ids         []uint32 // Each rank has its own id for the window.
	parts       []*part  // They are nil for ranks that only messages reach.
	own         *part
	beyondWorld bool          // The Module is the window's own.
	segment     job.Segment   // It is nil unless the memory is allocated.
	orders      atomic.Uint32 // It counts the calls of Order.

	// The engine's lock guards these.
	sending    int      // It counts the unfinished sends from the window's memory.
	lockers    []locker // These wait for this rank's lock, in order of arrival.
	memberLost bool
	fence      fence
}

// NewWindow implements osc.Module. Its result is a *Window.
func (m *Module) NewWindow(g osc.Group, spec osc.Spec) (osc.Window, error) {
	w := &Window{module: m, members: g.WorldRanks(), parts: make([]*part, len(spec.Sizes))}
	if w.beyondWorld = slices.Max(w.members) >= m.env.Size(); w.beyondWorld {
		w.module, w.members = New(m.env), upTo(len(w.members))
	}
	var err error
	if spec.Allocate {
		err = w.allocate(g, spec.Sizes)
	} else {
		w.parts[g.Rank()] = &part{new(control), spec.Memory, g.Rank()}
	}
	if err == nil && w.beyondWorld {
		err = w.module.Start(m.layer)
	}
	if err == nil {
		w.own = w.parts[g.Rank()]
		err = w.module.add(w)
	}
	ids, err := g.Exchange(binary.LittleEndian.AppendUint32(nil, w.id), err)
	if err != nil {
		w.Discard()
		return nil, err
	}
	for _, id := range ids {
		w.ids = append(w.ids, binary.LittleEndian.Uint32(id))
	}
	if w.beyondWorld {
		m.engine.Lock()
		defer m.engine.Unlock()
		w.module.listen(g.Rank(), g.WorldRanks(), w.ids)
	}
	return w, nil
}

func upTo(n int) []int {
	ranks := make([]int, n)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

func (m *Module) add(w *Window) error {
	m.engine.Lock()
	defer m.engine.Unlock()
	if err := m.engine.Err(); err != nil {
		return err
	}
	if w.beyondWorld {
		m.nextID = m.context.ID() // The exchange of the window's ids then serves for the context's too.
	} else if m.processes == nil {
		m.listen(m.env.Rank(), upTo(m.env.Size()), slices.Repeat([]uint32{m.context.ID()}, m.env.Size()))
	}
	for m.windows[m.nextID] != nil {
		m.nextID++
	}
	w.id = m.nextID
	m.windows[w.id] = w
	m.nextID++
	return nil
}

// Discard is Free for a window that no rank has used.
func (w *Window) Discard() {
	w.remove()
	if w.segment != nil {
		w.segment.Unmap()
	}
}

// Free implements osc.Window.
func (w *Window) Free() error {
	w.remove()
	if w.segment != nil {
		w.segment.Retire()
	}
	return nil
}

func (w *Window) remove() {
	m := w.module
	m.engine.Lock()
	defer m.engine.Unlock()
	_ = m.engine.Until(context.Background(), sendsDone{w}) // An engine that has stopped reads no more.
	if m.windows[w.id] == w {
		delete(m.windows, w.id)
	}
	if w.beyondWorld && m.context != nil && m.engine.Err() == nil {
		if !m.inbox.ready() {
			m.context.Cancel(m.inbox.receive)
		}
		m.context.Free()
		m.engine.Unregister(m)
	}
}

type sendsDone struct{ w *Window }

func (c sendsDone) Holds() bool { return c.w.sending == 0 }

// Explain names a rank that has yet to take what it asked for.
func (c sendsDone) Explain() job.Call {
	for _, s := range c.w.module.sends {
		if s.window == c.w {
			return s.request.Call
		}
	}
	return job.Call{Name: "Free"}
}

// Memory implements osc.Window.
func (w *Window) Memory(rank int) (bytes []byte, atomics bool) {
	if p := w.parts[rank]; p != nil {
		return p.memory, true
	}
	return nil, false
}

// enter takes the engine's lock, for the caller to release, and returns the stream to a rank.
func (w *Window) enter(rank int) *peer {
	w.module.engine.Lock()
	return w.module.peer(w.members[rank])
}

func (w *Window) leave() { w.module.engine.Unlock() }

// Order implements osc.Window. A target handles records in order.
func (w *Window) Order() error {
	w.orders.Add(1)
	return nil
}

// Flush implements osc.Window.
func (w *Window) Flush(rank int) error {
	if w.parts[rank] != nil {
		return nil // Each operation on it was complete when it returned.
	}
	p := w.enter(rank)
	defer w.leave()
	return p.awaitAck(p.issued)
}

// FlushAll implements osc.Window. It flushes the rank's other windows too.
func (w *Window) FlushAll() error {
	w.module.engine.Lock()
	defer w.leave()
	return w.module.flushAll(w.members)
}
