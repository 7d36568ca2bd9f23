package harness

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A Rank is one member of a Job. It serves as the TestingT of package testify.
type Rank struct {
	*Job
	ID     int
	Member jobenv.Member

	// Open sets these.
	Env    *jobenv.Env
	Engine *job.Driver

	module io.Closer
	closed bool
	polls  pollCounter
}

// Open joins the job and opens the component under test. All ranks call it at once.
func Open[M io.Closer, F ~func(job.Env, *mca.Params) (M, error)](r *Rank, framework *mca.Framework[F]) M {
	env, err := jobenv.Join(r.Member, r.Params)
	r.Must(err)
	r.Env, r.Engine = env, env.Driver()
	component, _ := framework.Lookup(r.Component)
	module, err := component.Open(env, r.Params)
	r.Require(err == nil, "cannot open the component: %w", err)
	r.module = module
	r.Must(env.Exchange(nil))
	return module
}

// Start starts the component, and then the engine, which from now on must not stop by itself.
func (r *Rank) Start(start func() error) {
	err := start()
	r.Require(err == nil, "cannot start the component: %w", err)
	r.Locked(func() {
		r.Engine.Register(&r.polls)
		r.Engine.OnStop(func() {
			if !r.ending.Load() && !r.Failed() {
				r.Errorf("%w", r.Engine.Err())
			}
		})
	})
	r.Env.Start()
}

// Stop stops the engine. It is no fault if other ranks then lose this one.
func (r *Rank) Stop() {
	r.ending.Store(true)
	if r.Env != nil {
		r.Env.Stop()
	}
}

// Close stops the rank and closes what Open has opened, which otherwise happens when the script has ended.
func (r *Rank) Close() {
	if r.Env == nil || r.closed {
		return
	}
	r.closed = true
	r.Stop()
	var err error
	if r.module != nil {
		err = r.module.Close()
	}
	r.Must(errors.Join(err, r.Env.Close(), r.Member.Conn.Close(true)))
}

// Locked calls f as the frameworks promise: with the engine's lock, and not once the engine has stopped.
func (r *Rank) Locked(f func()) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Must(r.Engine.Err())
	r.polls.asleep.Store(false)
	f()
}

// Barrier waits for all ranks, without the component's help. The caller may hold the engine's lock.
func (r *Rank) Barrier() {
	r.Require(r.Member.Conn.Fence(r.ctx) == nil, "it waits for the other ranks")
	r.Progress()
}

// Errorf is Job.Errorf with the rank's number.
func (r *Rank) Errorf(format string, args ...any) {
	r.Job.Errorf("rank %d: %w", r.ID, fmt.Errorf(format, args...))
}

// Fatalf is Job.Fatalf with the rank's number.
func (r *Rank) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

// Require calls Fatalf unless ok.
func (r *Rank) Require(ok bool, format string, args ...any) {
	if !ok {
		r.Fatalf(format, args...)
	}
}

// Must calls Fatalf for an error.
func (r *Rank) Must(err error) { r.Require(err == nil, "%w", err) }

// Polls returns how often the engine has polled.
func (r *Rank) Polls() int64 { return r.polls.count.Load() }

// AwaitSleep returns once the engine has armed its sources, and found them all idle.
func (r *Rank) AwaitSleep() {
	r.Await(r.polls.asleep.Load, "rank %d never sleeps, though it has nothing to do: Poll must return 0 and Arm say idle", r.ID)
}

// A pollCounter is the engine's last job.Source, so it is armed only when all the others are idle.
type pollCounter struct {
	count  atomic.Int64
	asleep atomic.Bool
}

func (p *pollCounter) Poll() int {
	p.count.Add(1)
	p.asleep.Store(false)
	return 0
}

func (p *pollCounter) Arm() (fd int, idle bool) {
	p.asleep.Store(true)
	return -1, true
}
