package mtltest

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
)

// A rank drives one instance of the layer, and is its Sink.
type rank struct {
	*testJob
	id     int
	member jobenv.Member
	env    *jobenv.Env
	module mtl.Module

	asleep     atomic.Bool
	unexpected sync.Map // It has a key for each context that the Sink was told of.
}

func (r *rank) join() (err error) {
	if r.env, err = jobenv.Join(r.member, r.params); err != nil {
		return err
	}
	opened, err := r.open(r.env, r.params)
	if err != nil {
		return fmt.Errorf("cannot open the layer: %w", err)
	}
	r.module = opened
	return r.env.Exchange(nil)
}

func (r *rank) start() error {
	if err := r.module.Start(r); err != nil {
		return fmt.Errorf("cannot start the layer: %w", err)
	}
	r.env.Driver().Register(r)
	r.env.Driver().OnStop(func() {
		if err := r.env.Engine().Err(); !errors.Is(err, job.ErrClosed) {
			r.fault("%w", err)
		}
	})
	r.env.Start()
	return nil
}

func (r *rank) stop() error {
	if r.env != nil {
		r.env.Stop()
	}
	return nil
}

func (r *rank) close() error {
	var errs []error
	if r.module != nil {
		errs = append(errs, r.module.Close())
	}
	if r.env != nil {
		errs = append(errs, r.env.Close())
	}
	return errors.Join(append(errs, r.member.Conn.Close(true))...)
}

func (r *rank) fault(format string, args ...any) {
	r.fail(fmt.Errorf("rank %d: %w", r.id, fmt.Errorf(format, args...)))
}

// require ends the check unless ok.
func (r *rank) require(ok bool, format string, args ...any) {
	if !ok {
		r.fault(format, args...)
		runtime.Goexit()
	}
}

// call runs f, which calls the layer, as the contract promises.
func (r *rank) call(f func()) {
	r.env.Engine().Lock()
	defer r.env.Engine().Unlock()
	r.require(r.env.Engine().Err() == nil && r.ctx.Err() == nil, "the job has stopped")
	r.asleep.Store(false)
	f()
}

func (r *rank) Done(done *mtl.Request, err error) {
	if err != nil {
		r.fault("an operation has failed: %w", err)
	}
	if done.Owner.(*operation).over.Swap(true) {
		r.fault("Done was called for a request that was already done or canceled")
	}
}

func (r *rank) Unexpected(context uint32) { r.unexpected.Store(context, true) }

// Poll and Arm make a rank the last job.Source, which is armed only when the others are idle.
func (r *rank) Poll() int {
	r.asleep.Store(false)
	return 0
}

func (r *rank) Arm() (fd int, idle bool) {
	r.asleep.Store(true)
	return -1, true
}

func (r *rank) awaitSleep() {
	r.require(r.eventually(r.asleep.Load), "it never sleeps, though it has nothing to do")
}
