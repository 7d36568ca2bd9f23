package pmltest

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A rank is one member of a testJob. When a method finds a fault it fails the job and ends its
// goroutine, as testing.T.Fatal does.
type rank struct {
	job    *testJob
	env    *jobenv.Env
	engine *job.Driver
	module pml.Module
	polls  pollCounter
}

// A pollCounter is a job.Source that tells whether the engine is awake. Being the last source, it is
// armed only when all the others are idle.
type pollCounter struct {
	count atomic.Int64
	armed atomic.Bool
}

func (p *pollCounter) Poll() int {
	p.count.Add(1)
	p.armed.Store(false)
	return 0
}

func (p *pollCounter) Arm() (fd int, idle bool) {
	p.armed.Store(true)
	return -1, true
}

func (r *rank) fatalf(format string, args ...any) {
	r.job.fail(r.env.Rank(), fmt.Errorf("%s: %s", placeInCheck(), fmt.Sprintf(format, args...)))
	runtime.Goexit()
}

// placeInCheck returns the file and line of the innermost caller in a file of checks.
func placeInCheck() string {
	for depth := 1; ; depth++ {
		_, file, line, ok := runtime.Caller(depth)
		if !ok {
			return "starting or ending"
		}
		if name := filepath.Base(file); strings.HasPrefix(name, "check_") {
			return fmt.Sprintf("pmltest/%s:%d", name, line)
		}
	}
}

func (r *rank) must(err error) {
	if err != nil {
		r.fatalf("%v", err)
	}
}

// locked calls f as the contract promises: with the lock, and not once the engine has stopped.
func (r *rank) locked(f func()) {
	r.engine.Lock()
	err := r.engine.Err()
	if err == nil {
		f()
	}
	r.engine.Unlock()
	r.must(err)
}

func (r *rank) concurrently(goroutines int, body func(goroutine int)) {
	var all sync.WaitGroup
	for g := range goroutines {
		all.Go(func() { body(g) })
	}
	all.Wait()
}

// barrier waits for all ranks. Meanwhile only the engine's background goroutine polls.
func (r *rank) barrier() { r.allgather(0) }

func (r *rank) allgather(value uint32) []uint32 {
	m := r.job.arrive(r.env.Rank(), r.env.Size(), value)
	r.await(m.over)
	return m.values
}

func (r *rank) await(event <-chan struct{}) {
	select {
	case <-event:
	case <-r.engine.Context().Done():
		r.must(context.Cause(r.engine.Context()))
	}
}

func (r *rank) everyone() []int {
	ranks := make([]int, r.env.Size())
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

func (r *rank) newContext() (ctx pml.Context, id uint32) {
	var err error
	r.locked(func() {
		if ctx, err = r.module.NewContext(); err == nil {
			id = ctx.ID()
		}
	})
	r.must(err)
	return ctx, id
}

// newComm is called by all ranks. For those that are not members, the result is of no use.
func (r *rank) newComm(members ...int) comm {
	ctx, id := r.newContext()
	return r.bind(ctx, r.allgather(id), members)
}

func (r *rank) bind(ctx pml.Context, worldIDs []uint32, members []int) comm {
	c := comm{r, ctx, slices.Index(members, r.env.Rank())}
	ids := make([]uint32, len(members))
	for i, member := range members {
		ids[i] = worldIDs[member]
	}
	if c.me < 0 {
		c.free()
	} else {
		r.locked(func() { ctx.Bind(c.me, members, ids) })
	}
	return c
}

func (r *rank) start(operation func(*job.Request)) (request *job.Request) {
	r.locked(func() {
		request = r.engine.NewRequest()
		operation(request)
	})
	return request
}

func (r *rank) outcome(request *job.Request) (status job.Status, err error) {
	r.locked(func() { status, err = r.engine.Wait(request) })
	return status, err
}

// wait waits for operations that must succeed.
func (r *rank) wait(requests ...*job.Request) {
	for _, request := range requests {
		_, err := r.outcome(request)
		r.must(err)
	}
}

func (r *rank) completed(request *job.Request) (done bool) {
	r.locked(func() { done = request.Completed() })
	return done
}

func (r *rank) finalize() {
	if drainer, ok := r.module.(pml.Drainer); ok {
		r.wait(r.start(drainer.Drain))
	}
	r.must(r.env.Leave())
}
