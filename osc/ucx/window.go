//go:build cgo && linux

package ucx

import (
	"errors"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/osc/internal/am"
)

// A window gives UCX the contiguous transfers and the atomics on integers, and leaves to package am what
// UCX has no operation for: derived types, other elements and locks.
type window struct {
	*am.Window
	*module
	world []int
	keys  [][]byte

	// The engine's lock guards these.
	region  *ucx.Region
	targets map[int]*target // Each is made on first use.
	dirty   []*target       // These may have operations to flush.
}

// A target is a rank's memory, and what has been started on it.
type target struct {
	*ucx.Remote
	peer             int
	started, flushed uint64 // They count operations.
	listed           bool   // It is in window.dirty.
	updates          updates
}

const (
	// UCX queues without limit what it cannot send, so an origin flushes after this many operations.
	maxUnflushed = 512
	// Over TCP, a longer operation would keep the target's engine from all others for too long.
	maxPiece = 4 << 20
)

func (w *window) register(memory []byte) (key []byte, err error) {
	w.engine.Lock()
	defer w.engine.Unlock()
	if err := w.engine.Err(); err != nil {
		return nil, err
	}
	if w.region, err = w.worker.Register(memory); err != nil {
		return nil, err
	}
	return w.region.Key(), nil
}

// Memory allows no atomic instructions, since an adapter's atomics are atomic only among themselves.
func (w *window) Memory(rank int) (bytes []byte, atomics bool) {
	bytes, _ = w.Window.Memory(rank)
	return bytes, false
}

// target needs the engine's lock, which it gives up for a while on a rank's first use.
func (w *window) target(rank int) (*target, error) {
	if t, err := w.targets[rank], w.engine.Err(); t != nil || err != nil {
		return t, err
	}
	t := &target{peer: w.world[rank]}
	err := w.wait(t, func(r *job.Request) error {
		w.worker.Connect(r, t.peer)
		return nil
	})
	if other := w.targets[rank]; other != nil || err != nil { // Another goroutine may have been quicker.
		return other, err
	}
	if t.Remote, err = w.worker.Attach(t.peer, w.keys[rank]); err != nil {
		return nil, err
	}
	w.targets[rank] = t
	return t, nil
}

// admit counts an operation that the caller starts next, and that only a flush completes.
func (w *window) admit(t *target) error {
	for t.started-t.flushed >= maxUnflushed {
		if err := w.flush(t); err != nil {
			return err
		}
	}
	t.started++
	if !t.listed {
		t.listed, w.dirty = true, append(w.dirty, t)
	}
	return w.engine.Err()
}

func (w *window) flush(t *target) error {
	started := t.started
	if t.flushed == started {
		return nil
	}
	err := w.wait(t, t.Flush)
	if err == nil {
		t.flushed = max(t.flushed, started)
	}
	return err
}

// inPieces calls start for each piece of a transfer, with the engine's lock.
func (w *window) inPieces(data []byte, place osc.Place, start func(t *target, piece []byte, offset int) error) error {
	w.engine.Lock()
	defer w.engine.Unlock()
	t, err := w.target(place.Rank)
	for done := 0; done < len(data) && err == nil; done += maxPiece {
		if err = w.admit(t); err == nil {
			err = start(t, data[done:min(done+maxPiece, len(data))], place.Offset+done)
		}
	}
	return err
}

func (w *window) Put(src datatype.Buffer, to osc.Place) error {
	data, contiguous := src.Bytes()
	if !contiguous || to.Type != nil {
		return w.Window.Put(src, to)
	}
	return w.inPieces(data, to, func(t *target, piece []byte, offset int) error {
		return w.wait(t, func(r *job.Request) error { return t.Put(r, piece, offset) })
	})
}

func (w *window) Get(dst datatype.Buffer, from osc.Place) error {
	data, contiguous := dst.Bytes()
	if !contiguous || from.Type != nil {
		return w.Window.Get(dst, from)
	}
	return w.inPieces(data, from, func(t *target, piece []byte, offset int) error { return t.Get(nil, piece, offset) })
}

// Order flushes, since nothing less orders UCX's operations against active messages, or across UCX's lanes.
func (w *window) Order() error { return w.FlushAll() }

func (w *window) Flush(rank int) error {
	if err := w.Window.Flush(rank); err != nil {
		return err
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	if t := w.targets[rank]; t != nil {
		return w.flush(t)
	}
	return nil
}

func (w *window) FlushAll() error {
	if err := w.Window.FlushAll(); err != nil {
		return err
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	type flush struct {
		target  *target
		started uint64
		request *job.Request
	}
	flushes := make([]flush, 0, 32)
	w.dirty = slices.DeleteFunc(w.dirty, func(t *target) bool {
		t.listed = t.flushed < t.started
		return !t.listed
	})
	for _, t := range w.dirty {
		r, err := w.begin(t, t.Flush)
		if err != nil {
			return err
		}
		flushes = append(flushes, flush{t, t.started, r})
	}
	for _, f := range flushes {
		if _, err := w.engine.Wait(f.request); err != nil {
			return err
		}
		f.target.flushed = max(f.target.flushed, f.started)
	}
	return nil
}

// CanFence declines, since UCX's operations are no part of the streams that a fence record would end.
func (*window) CanFence() bool { return false }

func (w *window) Free() error { return errors.Join(w.closeAccess(), w.Window.Free()) }

// closeAccess leaves the work to the worker if the job has failed, as operations may then be in flight.
func (w *window) closeAccess() error {
	w.engine.Lock()
	defer w.engine.Unlock()
	if w.engine.Err() != nil || w.region == nil {
		return nil
	}
	for _, t := range w.targets {
		t.Close()
	}
	return w.region.Close()
}
