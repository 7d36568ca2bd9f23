package pmltest

import (
	"context"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A rank drives one instance of the layer.
type rank struct {
	*harness.Rank
	module pml.Module
	ids    []uint32 // All ranks share it, for allgather.
}

func (r *rank) concurrently(goroutines int, body func(goroutine int)) {
	var all sync.WaitGroup
	for g := range goroutines {
		all.Go(func() { body(g) })
	}
	all.Wait()
}

// allgather returns each rank's id. It does not involve the layer.
func (r *rank) allgather(id uint32) []uint32 {
	r.ids[r.ID] = id
	r.Barrier()
	ids := slices.Clone(r.ids)
	r.Barrier()
	return ids
}

func (r *rank) await(event <-chan struct{}) {
	select {
	case <-event:
	case <-r.Engine.Context().Done():
		r.Must(context.Cause(r.Engine.Context()))
	}
}

func (r *rank) everyone() []int {
	ranks := make([]int, len(r.Ranks))
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

func (r *rank) newContext() (ctx pml.Context, id uint32) {
	r.Locked(func() {
		made, err := r.module.NewContext()
		r.Must(err)
		ctx, id = made, made.ID()
	})
	return ctx, id
}

// newComm is called by all ranks. For those that are not members, the result is of no use.
func (r *rank) newComm(members ...int) comm {
	ctx, id := r.newContext()
	return r.bind(ctx, r.allgather(id), members)
}

func (r *rank) bind(ctx pml.Context, worldIDs []uint32, members []int) comm {
	c := comm{r, ctx, slices.Index(members, r.ID)}
	ids := make([]uint32, len(members))
	for i, member := range members {
		ids[i] = worldIDs[member]
	}
	if c.me < 0 {
		c.free()
	} else {
		r.Locked(func() { ctx.Bind(c.me, members, ids) })
	}
	return c
}

func (r *rank) start(operation func(*job.Request)) (request *job.Request) {
	r.Locked(func() {
		request = r.Engine.NewRequest()
		operation(request)
	})
	return request
}

func (r *rank) outcome(request *job.Request) (status job.Status, err error) {
	r.Locked(func() { status, err = r.Engine.Wait(request) })
	return status, err
}

// wait waits for operations that must succeed.
func (r *rank) wait(requests ...*job.Request) {
	for _, request := range requests {
		_, err := r.outcome(request)
		r.Must(err)
	}
}

func (r *rank) completed(request *job.Request) (done bool) {
	r.Locked(func() { done = request.Completed() })
	return done
}

func (r *rank) finalize() {
	r.Barrier()
	if drainer, ok := r.module.(pml.Drainer); ok {
		r.wait(r.start(drainer.Drain))
	}
	r.Must(r.Env.Leave())
	r.Close()
}
