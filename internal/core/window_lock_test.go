package core

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
)

// A lockCounter is an osc.Window that counts the holders of each rank's lock.
type lockCounter struct {
	osc.Window

	holders              [4]int
	beforeLock, onUnlock func(rank int) error
}

func (c *lockCounter) Lock(rank int, _ bool) error {
	err := c.beforeLock(rank)
	if err == nil {
		c.holders[rank]++
	}
	return err
}

func (c *lockCounter) Unlock(rank int, _ bool) error {
	c.holders[rank]--
	return c.onUnlock(rank)
}

func lostAt(lost int) func(int) error {
	return func(rank int) error {
		if rank == lost {
			return job.ErrPeerLost
		}
		return nil
	}
}

func TestLockAllThatFailsHoldsNoLock(t *testing.T) {
	for lost := range 4 {
		c := &lockCounter{beforeLock: lostAt(lost), onUnlock: lostAt(0)}
		w := &Window{component: c, targets: make([]target, 4)}
		require.ErrorIs(t, w.LockAll(), job.ErrPeerLost)
		require.Zero(t, c.holders, "rank %d is lost", lost)
		require.ErrorIs(t, w.UnlockAll(), ErrArg)
	}
}

func TestLockAllThatFreeOvertakesHoldsNoLock(t *testing.T) {
	w := &Window{targets: make([]target, 4)}
	c := &lockCounter{beforeLock: func(int) error { return w.shut(errWindowFreed) }, onUnlock: lostAt(Undefined)}
	w.component = c
	require.ErrorIs(t, w.LockAll(), job.ErrClosed)
	require.Zero(t, c.holders)
}
