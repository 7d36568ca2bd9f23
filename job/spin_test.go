package job

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pollFunc is a Source that is always ready to sleep.
type pollFunc func() (events int)

func (f pollFunc) Poll() (events int)     { return f() }
func (pollFunc) Arm() (fd int, idle bool) { return -1, true }

func TestOnlyARankWithItsOwnCoreHasASpinBudget(t *testing.T) {
	for oversubscription, want := range map[Oversubscription]int{Alone: fullSpinBudget, AmongProcesses: 1, AmongGoroutines: 1, UnderQuota: 1} {
		require.Equal(t, want, NewDriver(oversubscription).SpinBudget(), oversubscription)
	}
	require.Greater(t, fullSpinBudget, 1)
}

func TestNoSpinBudgetBesideAPoller(t *testing.T) {
	e := NewDriver(Alone)
	e.Lock()
	defer e.Unlock()
	r, whilePolling := e.NewRequest(), 0
	e.Register(pollFunc(func() int {
		whilePolling = e.SpinBudget()
		r.Complete(nil)
		return 1
	}))
	e.Await(r)
	require.Equal(t, 1, whilePolling)
	require.Equal(t, fullSpinBudget, e.SpinBudget())
}

func TestOnlyAnIdleRankAmongProcessesYields(t *testing.T) {
	for name, tc := range map[string]struct {
		oversubscription Oversubscription
		poll             func(*Driver) (events int)
		shared, yields   bool
	}{
		"idle":             {oversubscription: AmongProcesses, yields: true},
		"alone":            {oversubscription: Alone},
		"among goroutines": {oversubscription: AmongGoroutines},
		"shared":           {oversubscription: AmongProcesses, shared: true},
		"busy":             {oversubscription: AmongProcesses, poll: func(*Driver) int { return 1 }},
		"stopped":          {oversubscription: AmongProcesses, poll: func(e *Driver) int { e.Stop(ErrPeerLost); return 0 }},
	} {
		e := NewDriver(tc.oversubscription)
		if tc.poll != nil {
			e.Register(pollFunc(func() int { return tc.poll(e) }))
		}
		if tc.shared {
			e.noteShared()
		}
		require.Equal(t, tc.yields, e.YieldIfIdle(), name)
	}
}

func TestSpinBudgetReturnsOnceGoroutinesStopTakingTurns(t *testing.T) {
	e := NewDriver(Alone)
	first, second := e.NewRequest(), e.NewRequest()
	go func() {
		e.Lock()
		defer e.Unlock()
		e.Await(first)
		second.Complete(nil)
	}()
	<-e.background.wake // The poller calls for the background goroutine as it parks.
	e.Lock()
	defer e.Unlock()
	require.Equal(t, fullSpinBudget, e.SpinBudget(), "a parked waiter needs no lock")

	first.Complete(nil)
	require.Equal(t, 1, e.SpinBudget(), "a waking waiter needs the lock")
	e.Await(second)
	require.True(t, e.background.shared.Load())

	var r *Request
	e.Register(pollFunc(func() int { r.Complete(nil); return 1 }))
	for range yieldsWhileShared {
		require.Equal(t, 1, e.SpinBudget(), "the other goroutine may come back")
		r = e.NewRequest()
		e.Await(r)
	}
	require.Equal(t, fullSpinBudget, e.SpinBudget())
}

func TestPollingLastsInProportionToTheLastLongWait(t *testing.T) {
	const ms = time.Millisecond
	synctest.Test(t, func(t *testing.T) { // Its clock stands still.
		pollsAfter := func(e *Driver, idle time.Duration) bool {
			e.Lock()
			defer e.Unlock()
			return e.pause(&idleness{since: time.Now().Add(-idle)})
		}
		e := NewDriver(Alone)
		for _, wait := range []struct{ asleep, thenPolls time.Duration }{{1 * ms, 6 * ms}, {2 * ms, 16 * ms}, {1 * ms, 2 * ms}} {
			e.noteParked(wait.asleep) // The waits last 3, 8 and 17 ms.
			require.True(t, pollsAfter(e, wait.thenPolls-1), wait)
			require.False(t, pollsAfter(e, wait.thenPolls), wait)
		}

		crowded := NewDriver(AmongProcesses)
		crowded.noteParked(1 * ms)
		require.False(t, pollsAfter(crowded, 3*ms), "another rank needs the core")
	})
}
