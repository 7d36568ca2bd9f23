package am

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/starling-mpi/starling/job"
)

// A rank that maps a part takes its lock with one atomic instruction, if it is free and nobody is
// queued. All others queue at the part's owner, whose engine takes the lock for them in turn.
//
// A lock does not record its holders. So once a rank of the window has died, the owner refuses those who
// would have to wait.

// A lockWord counts the shared holders, below two flags.
type lockWord struct{ atomic.Uint64 }

const (
	lockQueued    = 1 << 63
	lockExclusive = 1 << 62
	lockHolders   = lockQueued - 1
)

// tryAcquire takes the lock if that is possible now, and none of the bits in yieldTo is set.
func (l *lockWord) tryAcquire(exclusive bool, yieldTo uint64) bool {
	blockers, share := yieldTo|lockExclusive, uint64(1)
	if exclusive {
		blockers, share = yieldTo|lockHolders, lockExclusive
	}
	for {
		state := l.Load()
		if state&blockers != 0 {
			return false
		}
		if l.CompareAndSwap(state, state+share) {
			return true
		}
	}
}

// release undoes tryAcquire, and reports whether the queue can now move. The owner sets lockQueued before it
// tries the lock, and this looks at the flag as it lets go, so one of the two sees the other.
func (l *lockWord) release(exclusive bool) bool {
	share := uint64(1)
	if exclusive {
		share = lockExclusive
	}
	return l.Add(-share) == lockQueued
}

func (l *lockWord) isHeld(exclusive bool) bool {
	holders := l.Load() & lockHolders
	return holders != 0 && exclusive == (holders == lockExclusive)
}

type locker struct {
	peer      *peer
	ticket    uint64
	exclusive bool
}

// Lock implements osc.Window.
func (w *Window) Lock(rank int, exclusive bool) error {
	if target := w.parts[rank]; target != nil && target.lock.tryAcquire(exclusive, lockQueued) {
		return nil
	}
	m, p := w.module, w.enter(rank)
	defer w.leave()
	if err := p.awaitCredit(); err != nil {
		return err
	}
	granted := m.newRequest(job.FromPeer, p.rank)
	granted.Call.Name = "Lock"
	m.nextTicket++
	m.lockers[m.nextTicket] = granted
	// The grant acknowledges this record, so it is no request, and Unlock need not flush it.
	p.write(&record{kind: kindLock, window: w.ids[rank], exclusive: exclusive, operand: m.nextTicket})
	p.sendBatch()
	_, err := m.engine.Wait(granted)
	return err
}

// Unlock implements osc.Window.
func (w *Window) Unlock(rank int, exclusive bool) error {
	h := record{kind: kindUnlock, window: w.ids[rank], exclusive: exclusive}
	if target := w.parts[rank]; target != nil {
		if !target.lock.release(exclusive) {
			return nil
		}
		h.kind = kindLockIsFree
	}
	p := w.enter(rank)
	defer w.leave()
	p.request(&h)
	p.sendBatch()
	return p.err()
}

func (w *Window) serveLock(from *peer, h *record) error {
	lock := &w.own.lock
	if h.kind == kindLock {
		w.lockers = append(w.lockers, locker{from, h.operand, h.exclusive})
		lock.Or(lockQueued)
	}
	if h.kind == kindUnlock {
		if !lock.isHeld(h.exclusive) {
			return errors.New("a lock that is not held is unlocked")
		}
		lock.release(h.exclusive)
	}
	w.serveLockers()
	return nil
}

func (w *Window) serveLockers() {
	lock, served := &w.own.lock, 0
	for _, next := range w.lockers {
		answer := kindGranted
		if !lock.tryAcquire(next.exclusive, 0) {
			if !w.memberLost {
				break
			}
			answer = kindRefused
		}
		next.peer.write(&record{kind: answer, operand: next.ticket})
		served++
	}
	if w.lockers = slices.Delete(w.lockers, 0, served); len(w.lockers) == 0 {
		lock.And(^uint64(lockQueued))
	}
}

var errRefused = fmt.Errorf("%w: the lock is taken, and a rank of the window that may hold it has died", job.ErrPeerLost)

func (m *Module) endLock(ticket uint64, err error) error {
	granted := m.lockers[ticket]
	if granted == nil {
		return fmt.Errorf("nobody waits for a lock with ticket %d", ticket)
	}
	delete(m.lockers, ticket)
	granted.Complete(err)
	return nil
}
