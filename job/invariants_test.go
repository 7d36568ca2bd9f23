package job

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests follow the package comment. They run on synctest's clock, which moves only when all goroutines
// are blocked. So a tick passes only where a test sleeps, and a wait that nothing will end fails at once.

// A rig is an engine with one Source, which is the rig itself. Its background goroutine is not started.
type rig struct {
	*Driver
	t           *testing.T
	polls, arms int
	arrived     []*Request  // The next poll completes these.
	busy        bool        // Each poll reports an event, so that a poller never parks.
	onArm       func() bool // It says whether the Source is idle.
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		g := &rig{Driver: NewDriver(AmongGoroutines), t: t, onArm: func() bool { return true }}
		g.Register(rigSource{g})
		defer g.Close()
		test(g)
	})
}

type rigSource struct{ *rig }

func (s rigSource) Poll() (events int) {
	s.polls++
	for _, r := range s.arrived {
		r.Complete(nil)
	}
	if events, s.arrived = len(s.arrived), nil; s.busy {
		events++
	}
	return events
}

func (s rigSource) Arm() (fd int, idle bool) {
	s.arms++
	return -1, s.onArm()
}

// quietly calls f with the lock, and lets a sleeping engine sleep.
func (g *rig) quietly(f func()) { g.Inspect(func(Inspection) { f() }) }

// settle waits until all goroutines are blocked, and then calls f quietly.
func (g *rig) settle(f func()) {
	synctest.Wait()
	g.quietly(f)
}

// spinUntil is for when a poller keeps the goroutines from settling.
func (g *rig) spinUntil(done func() bool) {
	for reached := false; !reached; {
		g.quietly(func() { reached = done() })
	}
}

func (g *rig) startAsleep() {
	g.Start()
	g.settle(func() { require.True(g.t, g.asleep) })
}

// waiter starts a goroutine that waits for a new request.
func (g *rig) waiter() (r *Request, result <-chan error) {
	ended := make(chan error, 1)
	g.quietly(func() { r = g.NewRequest() })
	go func() {
		g.Lock()
		defer g.Unlock()
		_, err := g.Wait(r)
		ended <- err
	}()
	return r, ended
}

func (g *rig) arrive(r *Request) { g.quietly(func() { g.arrived = append(g.arrived, r) }) }

func TestAPollerThatLeavesAppointsASuccessor(t *testing.T) {
	withRig(t, func(g *rig) {
		g.busy = true
		first, firstEnded := g.waiter()
		g.spinUntil(func() bool { return g.poller != nil })
		second, secondEnded := g.waiter()
		g.spinUntil(func() bool { return g.parked.First != nil })
		g.arrive(second)
		require.NoError(g.t, <-secondEnded, "the poller polls for all")

		third, thirdEnded := g.waiter()
		g.spinUntil(func() bool { return g.parked.First != nil })
		g.arrive(first)
		require.NoError(g.t, <-firstEnded)
		g.arrive(third)
		require.NoError(g.t, <-thirdEnded)
		require.Zero(g.t, g.arms, "only the background goroutine arms")
	})
}

func TestANewWaiterLeavesTheCoreToAWakingOne(t *testing.T) {
	withRig(t, func(g *rig) {
		parked, _ := g.waiter()
		synctest.Wait()
		g.Lock()
		defer g.Unlock()
		r, pollsBefore := g.NewRequest(), g.polls
		g.Register(pollFunc(func() int {
			require.Zero(g.t, g.waking, "it has polled before the other had the lock")
			return 0
		}))
		parked.Complete(nil)
		g.arrived = []*Request{r}
		g.Await(r) // The waking one must appoint it, or nobody would poll.
		require.Equal(g.t, pollsBefore+1, g.polls)
	})
}

func TestTheBackgroundTakesOverFromAPollerThatParks(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		start := time.Now()
		r, ended := g.waiter()
		g.settle(func() { require.True(g.t, g.asleep && g.parked.First != nil) })
		g.arrive(r)
		g.Wake()
		require.NoError(g.t, <-ended)
		require.Zero(g.t, time.Since(start), "it has waited for a tick")
	})
}

func TestTheBackgroundStandsByWhileOthersPoll(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		before := g.polls
		for range 10 {
			g.Lock()
			g.Poll()
			g.Unlock()
			time.Sleep(tick * 2 / 3)
		}
		g.settle(func() { require.Equal(g.t, []int{before + 10, 1}, []int{g.polls, g.arms}) })
		time.Sleep(2 * tick)
		g.settle(func() { require.Equal(g.t, []int{before + 11, 2}, []int{g.polls, g.arms}) })
	})
}

func TestTheBackgroundLooksSeldomOnlyWhileItIsNotNeeded(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		// pollEvery polls at an interval, and returns how often the background goroutine has looked and has armed.
		pollEvery := func(gap time.Duration, polls int) (looks, arms int) {
			before := g.arms
			for range polls {
				g.Lock()
				g.Poll()
				g.Unlock()
				synctest.Wait()
				g.background.notePoll()
				time.Sleep(gap)
				if synctest.Wait(); !g.background.polled.Load() {
					looks++
				}
			}
			return looks, g.arms - before
		}
		looks, _ := pollEvery(tick/2, 2*looksUntilBusy)
		require.Equal(g.t, looksUntilBusy, looks)
		looks, arms := pollEvery(tick/2, 2*looksUntilBusy)
		require.Less(g.t, looks, looksUntilBusy/3)
		require.Zero(g.t, arms)

		pollEvery(3*tick, 4*looksPerShortTick)
		_, arms = pollEvery(3*tick, 10)
		require.Equal(g.t, 10, arms, "each spell of computing must be noticed again")
	})
}

func TestLockEndsTheSleep(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		r := g.NewRequest()
		g.arrive(r)
		time.Sleep(time.Hour)
		g.settle(func() { require.False(g.t, r.Completed()) })
		g.Lock()
		require.False(g.t, g.asleep)
		g.Unlock()
		time.Sleep(tick)
		g.settle(func() { require.True(g.t, r.Completed() && g.asleep) })
	})
}

// An event may come after the last poll. The Source then either sees it as it arms, or its peer sees that
// it is armed.
func TestNoWakeUpIsLost(t *testing.T) {
	for _, seenByArm := range []bool{true, false} {
		withRig(t, func(g *rig) {
			r := g.NewRequest()
			g.onArm = func() (idle bool) {
				if r.Completed() {
					return true
				}
				if g.arrived = []*Request{r}; !seenByArm {
					g.Wake()
				}
				return !seenByArm
			}
			g.startAsleep()
			require.True(g.t, r.Completed(), "seen by Arm: %t", seenByArm)
		})
	}
}

type holdsFunc func() bool

func (f holdsFunc) Holds() bool { return f() }

func TestAConditionIsCheckedAfterArming(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		g.Lock()
		defer g.Unlock()
		armed := false
		g.OnArm(func() { armed = true })
		require.NoError(g.t, g.Until(context.Background(), holdsFunc(func() bool { return g.arms > 1 && armed })))
		require.Empty(g.t, g.conditions)
	})
}

func TestAContextEndsOnlyItsOwnWait(t *testing.T) {
	withRig(t, func(g *rig) {
		_, otherEnded := g.waiter()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		g.Lock()
		defer g.Unlock()
		require.Equal(g.t, context.DeadlineExceeded, g.Until(ctx, holdsFunc(func() bool { return false })))
		require.Empty(g.t, g.conditions)
		require.Empty(g.t, otherEnded)
	})
}

func TestAContextThatEndsTooLateWithdrawsNothing(t *testing.T) {
	withRig(t, func(g *rig) {
		ctx, cancel := context.WithCancel(context.Background())
		g.Lock()
		r, withdrawn := g.NewRequest(), false
		g.Register(pollFunc(func() int {
			if g.poller.unfollow != nil {
				cancel()
				r.Complete(nil)
			}
			return 0
		}))
		g.AwaitContext(ctx, r, func(*Request) { withdrawn = true })
		g.Discard(r)
		require.Same(g.t, r, g.NewRequest(), "it now serves another operation")
		g.Unlock()
		g.settle(func() { require.False(g.t, withdrawn) })
	})
}

func TestAContextEndsTheWaitOfAPollerThatNeverParks(t *testing.T) {
	withRig(t, func(g *rig) {
		ctx, cancel := context.WithCancel(context.Background())
		g.Register(pollFunc(func() int { cancel(); return 1 }))
		g.Lock()
		defer g.Unlock()
		require.Equal(g.t, context.Canceled, g.Until(ctx, holdsFunc(func() bool { return false })))
	})
}

func TestAWaiterThatWakesLateLeavesAReusedRequestAlone(t *testing.T) {
	withRig(t, func(g *rig) {
		r := g.NewRequest()
		go func() {
			g.Lock()
			defer g.Unlock()
			g.AwaitOrLeave(g.t.Context(), r)
		}()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), tick)
		defer cancel()
		g.Lock()
		defer g.Unlock()
		r.Complete(nil)
		g.Discard(r)
		require.Equal(g.t, context.DeadlineExceeded, g.Until(ctx, holdsFunc(func() bool { return false })))
	})
}

func TestAShortWaitWithAContextAllocatesNothing(t *testing.T) {
	e := NewDriver(Alone)
	e.Lock()
	defer e.Unlock()
	var r *Request
	e.Register(pollFunc(func() int { r.Complete(nil); return 1 }))
	require.Zero(t, testing.AllocsPerRun(100, func() {
		r = e.NewRequest()
		e.AwaitContext(t.Context(), r, withdrawCondition)
		e.Discard(r)
	}))
}

func TestAwaitEndsWithAnyOfItsRequests(t *testing.T) {
	withRig(t, func(g *rig) {
		g.Lock()
		defer g.Unlock()
		first, second := g.NewRequest(), g.NewRequest()
		g.arrived = []*Request{second}
		g.Await(first, second)
		require.True(g.t, second.CompletedBefore(first))
		require.Empty(g.t, first.waiters, "its completion would end a later wait")
	})
}

func TestDoneIsServedWithoutATick(t *testing.T) {
	for _, besidePoller := range []bool{false, true} {
		withRig(t, func(g *rig) {
			g.startAsleep()
			var polled *Request
			if besidePoller {
				g.quietly(func() { g.busy = true })
				polled, _ = g.waiter()
				g.spinUntil(func() bool { return g.poller != nil })
			}
			g.Lock()
			r, start := g.NewRequest(), time.Now()
			done := g.Done(r)
			require.Equal(g.t, done, g.Done(r))
			if g.busy = false; besidePoller {
				polled.Complete(nil)
			}
			g.Unlock()
			g.settle(func() { require.True(g.t, g.asleep, "the background goroutine has taken over") })
			g.arrive(r)
			g.Wake()
			<-done
			require.Zero(g.t, time.Since(start))
		})
	}
}

func TestNothingIsPolledOnceTheEngineHasStopped(t *testing.T) {
	withRig(t, func(g *rig) {
		cause, hooks := errors.New("stopped"), 0
		r := g.NewRequest()
		g.OnStop(func() {
			hooks++
			require.NoError(g.t, g.Context().Err(), "the hook comes before anybody sees the failure")
		})
		g.Register(pollFunc(func() int { g.Stop(cause); return 1 }))
		g.Register(pollFunc(func() int { g.t.Error("a Source is polled after Stop"); return 0 }))
		g.Start()
		<-g.background.exited
		g.Lock()
		defer g.Unlock()
		g.OnStop(func() { hooks++ })
		_, err := g.Wait(r)
		require.Equal(g.t, cause, err)
		require.Equal(g.t, cause, g.Until(context.Background(), holdsFunc(func() bool { return true })))
		require.NotSame(g.t, r, g.NewRequest(), "a component may still point at it")
		require.Equal(g.t, []int{1, 0, 2}, []int{g.polls, g.arms, hooks})
	})
}

func TestEventsThatCompleteNothingAreActivity(t *testing.T) {
	withRig(t, func(g *rig) {
		for poll := range 5 {
			g.busy = poll < 3
			g.quietly(func() { g.Poll() })
		}
		g.Inspect(func(seen Inspection) { require.EqualValues(g.t, 3, seen.Activity) })
	})
}

func TestWaitsThatNeedNoPollStillPoll(t *testing.T) {
	withRig(t, func(g *rig) {
		g.Lock()
		defer g.Unlock()
		waitForNothing := func() {
			r := g.NewRequest()
			r.Complete(nil)
			_, err := g.Wait(r)
			require.NoError(g.t, err)
		}
		for range 10 * (waitsPerPoll + 1) {
			waitForNothing()
		}
		require.Equal(g.t, 10, g.polls)
		g.Poll()
		g.PollSoon()
		waitForNothing()
		require.Equal(g.t, 12, g.polls)
	})
}

func TestACompletionCostsTheSameHoweverManyWait(t *testing.T) {
	for _, waiters := range []int{2, 1000} {
		withRig(t, func(g *rig) {
			g.startAsleep()
			requests := make([]*Request, waiters)
			for i := range requests {
				requests[i], _ = g.waiter()
			}
			for _, r := range requests {
				g.settle(func() {
					g.polls = 0
					r.Complete(nil)
					require.Equal(g.t, 1, g.waking)
				})
				// One successor polls until it parks, and then the background goroutine arms.
				g.settle(func() { require.LessOrEqual(g.t, g.polls, yieldsBeforeParking+4, "%d waiters", waiters) })
			}
		})
	}
}

func TestADeathThatArmNoticesIsRecorded(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onArm = func() (idle bool) {
			if g.arms == 1 {
				g.Lose(Loss{3, ErrPeerLost}, func(Loss) {})
			}
			return true
		}
		g.startAsleep()
		require.Len(g.t, g.Losses(), 1)
	})
}

func TestALossIsRecordedOnceByTheNextPoll(t *testing.T) {
	withRig(t, func(g *rig) {
		g.startAsleep()
		first, disconnects := Loss{3, fmt.Errorf("%w: first", ErrPeerLost)}, 0
		g.Lock()
		defer g.Unlock()
		for _, loss := range []Loss{first, {3, ErrPeerLost}} {
			g.Lose(loss, func(Loss) {
				disconnects++
				require.NoError(g.t, g.Lost(3), "its messages are not yet taken")
			})
		}
		require.Empty(g.t, g.Losses())
		require.NoError(g.t, g.Until(context.Background(), holdsFunc(func() bool { return g.Lost(3) != nil })))
		require.Equal(g.t, []Loss{first}, g.Losses())
		require.Equal(g.t, 1, disconnects)
		require.NoError(g.t, errors.Join(g.Lost(2), g.Err()))
		require.Len(g.t, g.sources, 1)
	})
}
