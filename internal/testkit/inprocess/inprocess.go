// Package inprocess gives Example functions, which have no launcher and no testing.T, a job of
// several ranks.
package inprocess

import (
	"context"
	"fmt"
	"sync"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mpi"
)

// Main is mpi.Main under "mpirun -np ranks", with goroutines for processes. It panics if a rank fails.
func Main(ranks int, body func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	var running sync.WaitGroup
	for rank, member := range jobenv.InProcess(inprocess.Conns(ranks)) {
		running.Go(func() {
			if err := run(body, append([]mpi.Option{asMember{member: member}}, opts...)); err != nil {
				panic(fmt.Errorf("rank %d: %w", rank, err))
			}
		})
	}
	running.Wait()
}

func run(body func(context.Context, *mpi.Comm) error, opts []mpi.Option) error {
	s, err := mpi.Init(opts...)
	if err != nil {
		return err
	}
	if err := body(context.Background(), s.World()); err != nil {
		return err
	}
	return s.Finalize()
}

// asMember is the option that gives mpi.Init its place in the job.
type asMember struct {
	mpi.Option
	member jobenv.Member
}

func (s asMember) Member() jobenv.Member { return s.member }
