package mpi_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mpi"
)

// The job fails while a non-blocking collective is in the middle of using its buffers.
func TestWaitOutlastsAnAbandonedCollective(t *testing.T) {
	for name, wait := range map[string]func(mpi.Request){
		"Wait":    func(r mpi.Request) { _, _ = r.Wait() },
		"WaitAny": func(r mpi.Request) { _, _, _ = mpi.WaitAny(r) },
	} {
		group := inprocess.NewGroup(2, t.Output())
		entered, waited := make(chan struct{}, 2), make(chan bool)
		for _, member := range jobenv.InProcess(group.Conns()) {
			go func() {
				s, _ := mpi.Init(core.WithMember(member))
				var busy atomic.Bool
				failed := make(chan struct{})
				r := s.World().Iallreduce(mpi.Ptr(new(0)), mpi.Ptr(new(0)), mpi.NewOp(func(a, _ int) int {
					busy.Store(true)
					defer busy.Store(false)
					entered <- struct{}{}
					<-failed
					time.Sleep(20 * time.Millisecond)
					return a
				}))
				<-s.World().Irecv(mpi.Buffer{}, 0, 0).Done()
				close(failed)
				wait(r)
				early := busy.Load()
				_ = s.Finalize()
				waited <- early
			}()
		}
		<-entered
		group.Fail(bootstrap.NoRank, mpi.ErrPeerLost)
		require.Equal(t, []bool{false, false}, []bool{<-waited, <-waited}, name)
	}
}
