package job_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pipeSource completes one request for each byte that it reads from a pipe.
type pipeSource struct {
	fds     [2]int
	pending []*job.Request
	polls   atomic.Int64
	armed   chan struct{}
}

func (s *pipeSource) Poll() (events int) {
	s.polls.Add(1)
	if n, _ := unix.Read(s.fds[0], make([]byte, 1)); n < 1 {
		return 0
	}
	s.pending[0].Complete(nil)
	s.pending = s.pending[1:]
	return 1
}

func (s *pipeSource) Arm() (fd int, idle bool) {
	select {
	case s.armed <- struct{}{}:
	default:
	}
	return s.fds[0], true
}

// post needs the lock.
func (s *pipeSource) post(e *job.Driver) *job.Request {
	s.pending = append(s.pending, e.NewRequest())
	return s.pending[len(s.pending)-1]
}

func (s *pipeSource) signal() {
	if _, err := unix.Write(s.fds[1], []byte{0}); err != nil {
		panic(err)
	}
}

func onEachEngine(t *testing.T, test func(*testing.T, *job.Driver, *pipeSource)) {
	for name, oversubscription := range map[string]job.Oversubscription{"alone": job.Alone, "processes": job.AmongProcesses, "goroutines": job.AmongGoroutines, "quota": job.UnderQuota} {
		t.Run(name, func(t *testing.T) {
			s := &pipeSource{armed: make(chan struct{}, 1)}
			require.NoError(t, unix.Pipe(s.fds[:]))
			defer unix.Close(s.fds[0])
			defer unix.Close(s.fds[1])
			require.NoError(t, unix.SetNonblock(s.fds[0], true))
			e := job.NewDriver(oversubscription)
			e.Register(s)
			e.Start()
			defer e.Close()
			<-s.armed
			test(t, e, s)
		})
	}
}

func TestWaitUnderAQuotaSoonSleeps(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		if e.Oversubscription() != job.UnderQuota {
			return
		}
		polls := make(chan int64, 1)
		e.Lock()
		defer e.Unlock()
		before := s.polls.Load()
		go func() { <-s.armed; polls <- s.polls.Load() - before; s.signal() }()
		_, err := e.Wait(s.post(e))
		require.NoError(t, err)
		require.Less(t, <-polls, int64(100))
	})
}

func TestSleepsAndWakesByDescriptor(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		for range 5 {
			e.Lock() // No poll may find the byte before its request is posted.
			go func() { <-s.armed; s.signal() }()
			_, err := e.Wait(s.post(e))
			e.Unlock()
			require.NoError(t, err)
		}
	})
}

func TestASleepingEngineDoesNotPoll(t *testing.T) {
	onEachEngine(t, func(t *testing.T, _ *job.Driver, s *pipeSource) {
		before := s.polls.Load()
		time.Sleep(20 * time.Millisecond)
		require.Equal(t, before, s.polls.Load())
	})
}

func TestCompletesWithNobodyWaiting(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		e.Lock()
		r := s.post(e)
		e.Unlock()
		s.signal()
		require.Eventually(t, func() bool {
			e.Lock()
			defer e.Unlock()
			return r.Completed()
		}, 20*time.Second, 3*time.Millisecond, "nothing has polled the source")
	})
}

func TestWaitersHandOverPolling(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		var waiters sync.WaitGroup
		var served atomic.Int64
		for g := range 12 {
			waiters.Go(func() {
				for range 200 {
					e.Lock()
					r := s.post(e)
					s.signal()
					if g%3 == 0 {
						done := e.Done(r)
						e.Unlock()
						<-done
						e.Lock()
					}
					if _, err := e.Wait(r); err == nil {
						served.Add(1)
					}
					e.Unlock()
				}
			})
		}
		waiters.Wait()
		require.EqualValues(t, 12*200, served.Load())
	})
}

type flag struct{ atomic.Bool }

func (f *flag) Holds() bool { return f.Load() }

func TestUntil(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		e.Lock()
		defer e.Unlock()
		var f flag
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-s.armed; cancel() }()
		require.ErrorIs(t, e.Until(ctx, &f), context.Canceled)

		go func() { <-s.armed; f.Store(true); e.Wake() }()
		require.NoError(t, e.Until(t.Context(), &f))
	})
}

func TestStopFailsEveryWait(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, s *pipeSource) {
		results := make(chan error)
		for range 4 {
			go func() {
				e.Lock()
				_, err := e.Wait(s.post(e))
				e.Unlock()
				results <- err
			}()
		}
		e.Lock()
		done := e.Done(s.post(e))
		finished := e.NewRequest()
		finished.Complete(nil)
		e.Unlock()
		<-s.armed

		e.Lock()
		e.Stop(os.ErrDeadlineExceeded)
		e.Stop(errors.New("a later cause"))
		_, err := e.Wait(finished)
		e.Unlock()
		require.NoError(t, err)
		<-done
		for range 4 {
			require.Equal(t, os.ErrDeadlineExceeded, <-results)
		}
		require.Equal(t, os.ErrDeadlineExceeded, context.Cause(e.Context()))
	})
}
