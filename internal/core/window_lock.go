package core

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// A heldLock is a lock that this rank has.
type heldLock struct {
	rank      int // It may be everyRank.
	exclusive bool
}

const everyRank = -1

type locks struct {
	mu   sync.Mutex
	held []heldLock
}

func (l *locks) take(rank int) (heldLock, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, h := range slices.Backward(l.held) {
		if h.rank == rank {
			l.held = slices.Delete(l.held, i, i+1)
			return h, true
		}
	}
	return heldLock{}, false
}

func (l *locks) takeAll() []heldLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.held
	l.held = nil
	return held
}

// Lock waits for a rank's lock. Each call is a holder of its own, whichever goroutine makes it.
func (w *Window) Lock(rank int, exclusive bool) error {
	if err := w.enterFor(rank); err != nil {
		return err
	}
	defer w.leave()
	if err := w.component.Lock(rank, exclusive); err != nil {
		return err
	}
	return w.record(heldLock{rank, exclusive})
}

// LockAll takes every rank's lock, shared, or none. It goes in the order of ranks, so that it cannot deadlock
// with others who do.
func (w *Window) LockAll() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	for rank := range w.targets {
		if err := w.component.Lock(rank, false); err != nil {
			return cmp.Or(err, w.unlockBelow(rank))
		}
	}
	return w.record(heldLock{rank: everyRank})
}

// record notes a lock, or gives it back if the window has closed meanwhile.
func (w *Window) record(h heldLock) error {
	w.locks.mu.Lock()
	err := w.Err()
	if err == nil {
		w.locks.held = append(w.locks.held, h)
	}
	w.locks.mu.Unlock()
	if err != nil {
		_ = w.unlock(h) // This fails only if the job has failed.
	}
	return err
}

// Unlock completes this rank's operations on a rank, and undoes one Lock.
func (w *Window) Unlock(rank int) error {
	if err := w.enterFor(rank); err != nil {
		return err
	}
	defer w.leave()
	h, ok := w.locks.take(rank)
	if !ok {
		return cmp.Or(w.Err(), fmt.Errorf("%w: no Lock or RLock of rank %d is left to undo", ErrArg, rank))
	}
	return cmp.Or(w.component.Flush(rank), w.unlock(h))
}

// UnlockAll completes this rank's operations, and undoes one LockAll.
func (w *Window) UnlockAll() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	h, ok := w.locks.take(everyRank)
	if !ok {
		return cmp.Or(w.Err(), fmt.Errorf("%w: no LockAll is left to undo", ErrArg))
	}
	return cmp.Or(w.component.FlushAll(), w.unlock(h))
}

func (w *Window) unlock(h heldLock) error {
	if h.rank == everyRank {
		return w.unlockBelow(len(w.targets))
	}
	return w.component.Unlock(h.rank, h.exclusive)
}

// unlockBelow gives back the shared locks of the first ranks. A lost rank does not keep it from the others.
func (w *Window) unlockBelow(end int) (err error) {
	for rank := range end {
		err = cmp.Or(err, w.component.Unlock(rank, false))
	}
	return err
}
