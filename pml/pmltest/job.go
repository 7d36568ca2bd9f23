package pmltest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// A layer is the component under test.
type layer struct {
	params   *mca.Params
	timeout  time.Duration // A job that takes longer has hung.
	windDown time.Duration // Goroutines get this long to end, once nothing holds them.
}

func newLayer(component string, settings []mca.Setting, timeout time.Duration) (*layer, error) {
	params, err := mca.Load(mca.Sources{Program: append(slices.Clone(settings), mca.Setting{Name: "pml", Value: component})})
	return &layer{params, timeout, 10 * time.Second}, err
}

// An ending is how far a job gets.
type ending int

const (
	finalized  ending = iota
	abandoned         // It is closed after its body, with no last exchange.
	notStarted        // It is closed as soon as it is open.
)

// A testJob is a group of ranks in this process. Its first failure stops them all.
type testJob struct {
	*layer
	group  *inprocess.Group
	ending ending

	ctx  context.Context
	stop context.CancelCauseFunc

	mu      sync.Mutex
	barrier *barrier
}

func (l *layer) runJob(size int, end ending, body func(comm)) error {
	j := &testJob{layer: l, group: inprocess.NewGroup(size, os.Stderr), ending: end}
	j.ctx, j.stop = context.WithCancelCause(context.Background())
	defer j.stop(nil)

	var ranks sync.WaitGroup
	for _, member := range jobenv.InProcess(j.group.Conns()) {
		ranks.Go(func() {
			if err := j.runRank(member, body); err != nil {
				j.fail(member.Conn.Rank(), err)
			}
		})
	}
	ended := make(chan struct{})
	go func() {
		ranks.Wait()
		close(ended)
	}()

	select {
	case <-ended:
		return context.Cause(j.ctx)
	case <-time.After(l.timeout):
	}
	hung := fmt.Errorf("the job has not ended after %v", l.timeout)
	go j.group.Fail(bootstrap.NoRank, hung) // Each waiting rank then says where it was.
	select {
	case <-ended:
	case <-time.After(l.windDown):
	}
	return errors.Join(hung, context.Cause(j.ctx))
}

func (j *testJob) fail(rank int, err error) {
	j.stop(fmt.Errorf("rank %d: %w", rank, err))
	j.group.Fail(rank, err)
}

func (j *testJob) runRank(member jobenv.Member, body func(comm)) (err error) {
	env, err := jobenv.Join(member, j.params)
	if err != nil {
		return err
	}
	closers := []io.Closer{env}
	defer func() {
		env.Stop()
		for _, c := range slices.Backward(closers) {
			err = errors.Join(err, c.Close())
		}
	}()

	opened, err := mca.OpenBest(pml.Framework, j.params, func(c pml.Component) (pml.Module, error) { return c.Open(env, j.params) })
	if err != nil {
		return err
	}
	closers = append(closers, opened.Module)
	if err := env.Exchange(nil); err != nil || j.ending == notStarted {
		return err
	}
	if err := opened.Module.Start(); err != nil {
		return err
	}
	r := &rank{job: j, env: env, engine: env.Driver(), module: opened.Module}
	r.engine.Register(&r.polls)
	r.engine.Start()
	r.concurrently(1, func(int) {
		body(r.newComm(r.everyone()...))
		r.barrier()
		if j.ending == finalized {
			r.finalize()
		}
	})
	return nil
}

// A barrier gathers a number from each rank. It does not involve the layer.
type barrier struct {
	values  []uint32
	arrived int
	over    chan struct{}
}

func (j *testJob) arrive(rank, size int, value uint32) *barrier {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.barrier == nil {
		j.barrier = &barrier{values: make([]uint32, size), over: make(chan struct{})}
	}
	m := j.barrier
	m.values[rank] = value
	if m.arrived++; m.arrived == size {
		j.barrier = nil
		close(m.over)
	}
	return m
}
