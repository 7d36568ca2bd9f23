package jobenv_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/starling-mpi/starling/btl/self"
	_ "github.com/starling-mpi/starling/btl/tcp"
	_ "github.com/starling-mpi/starling/btl/vader"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	_ "github.com/starling-mpi/starling/mtl/psm2sim"
	"github.com/starling-mpi/starling/osc"
	_ "github.com/starling-mpi/starling/osc/pt2pt"
	"github.com/starling-mpi/starling/pml"
	_ "github.com/starling-mpi/starling/pml/cm"
	_ "github.com/starling-mpi/starling/pml/ob1"
)

// A rank runs real components in the background, and is driven from the test's goroutine.
type rank struct {
	*jobenv.Env
	t       *testing.T
	layer   pml.Module
	windows osc.Module
	context pml.Context
	members []int  // These are the context's processes.
	die     func() // It closes the rank, which tells no other.
}

// startWorld takes settings as name=value, apart by spaces. Its ranks outlive a peer if their layer can.
func startWorld(t *testing.T, size int, settings string) []*rank {
	params := fixture.Params(t, settings)
	ranks, members := make([]*rank, size), jobenv.InProcess(inprocess.Conns(size))
	together(t, size, func(i int) error {
		ranks[i] = &rank{t: t}
		return ranks[i].start(members[i], params)
	})
	for _, r := range ranks {
		for process := range size {
			r.members = append(r.members, process)
		}
	}
	bind(ranks)
	return ranks
}

func together(t *testing.T, n int, f func(i int) error) {
	require.NoError(t, errors.Join(fixture.Together(n, f)...))
}

func (r *rank) start(member jobenv.Member, params *mca.Params) (err error) {
	if r.Env, err = jobenv.Join(member, params); err != nil {
		return err
	}
	layer, err := mca.OpenBest(pml.Framework, params, func(c pml.Component) (pml.Module, error) { return c.Open(r.Env, params) })
	if err != nil {
		return err
	}
	windows, err := mca.OpenBest(osc.Framework, params, func(c osc.Component) (osc.Module, error) { return c.Open(r.Env, params, layer.Name) })
	if err != nil {
		return err
	}
	r.layer, r.windows = layer.Module, windows.Module
	if survivor, ok := r.layer.(pml.Survivor); ok {
		r.Survive(survivor.Disconnect)
	}
	err = errors.Join(r.Exchange(nil), r.layer.Start(), r.windows.Start(r.layer))
	r.Start()
	hung := time.AfterFunc(time.Minute, func() { r.locked(func() { r.Engine().Stop(context.DeadlineExceeded) }) })
	r.die = sync.OnceFunc(func() {
		hung.Stop()
		r.Stop()
		assert.NoError(r.t, errors.Join(r.layer.Close(), r.Close()))
	})
	r.t.Cleanup(r.die)
	return err
}

// bind gives the ranks a new context over their members.
func bind(ranks []*rank) {
	ids := make([]uint32, len(ranks))
	for i, r := range ranks {
		r.locked(func() {
			var err error
			r.context, err = r.layer.NewContext()
			require.NoError(r.t, err)
			ids[i] = r.context.ID()
		})
	}
	for i, r := range ranks {
		r.locked(func() { r.context.Bind(i, r.members, ids) })
	}
}

func (r *rank) locked(f func()) {
	r.Engine().Lock()
	defer r.Engine().Unlock()
	f()
}

// begin starts an operation, unless the engine has stopped.
func (r *rank) begin(start func(*job.Request)) (request *job.Request) {
	r.locked(func() {
		if request = r.Engine().NewRequest(); r.Engine().Err() == nil {
			start(request)
		}
	})
	return request
}

func (r *rank) send(src datatype.Buffer, to, tag int) *job.Request {
	return r.begin(func(request *job.Request) { r.context.Send(request, src, to, tag, 0) })
}

func (r *rank) recv(dst datatype.Buffer, from, tag int) *job.Request {
	return r.begin(func(request *job.Request) { r.context.Recv(request, dst, from, tag) })
}

func (r *rank) wait(request *job.Request) (err error) {
	r.locked(func() { _, err = r.Engine().Wait(request) })
	return err
}

// awaitBlocked returns once so many goroutines wait in the rank's engine.
func (r *rank) awaitBlocked(goroutines int) {
	require.Eventually(r.t, func() (blocked bool) {
		r.Driver().Inspect(func(seen job.Inspection) { blocked = len(seen.Waits()) >= goroutines })
		return blocked
	}, time.Minute, time.Millisecond)
}

func pattern(seed, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(seed + i + i>>8)
	}
	return data
}

// exchange has each of some ranks send a short and a long message to each, all at once.
func exchange(t *testing.T, ranks []*rank) {
	for _, size := range []int{8, 300_000} {
		var checks []func()
		for from, sender := range ranks {
			for to, receiver := range ranks {
				want, got := pattern(from*len(ranks)+to, size), make([]byte, size)
				sent, received := sender.send(datatype.Slice(want), to, 99), receiver.recv(datatype.Slice(got), from, 99)
				checks = append(checks, func() {
					require.NoError(t, errors.Join(sender.wait(sent), receiver.wait(received)))
					require.Equal(t, want, got)
				})
			}
		}
		for _, check := range checks {
			check()
		}
	}
}

// A group is an osc.Group whose exchanges go through channels.
type group struct {
	rank    int
	members []int
	mail    [][]chan []byte // The first index is the receiver.
}

func (g group) Rank() int             { return g.rank }
func (g group) WorldRanks() []int     { return g.members }
func (group) NewKey() (string, error) { return "window", nil }

func (g group) Exchange(value []byte, failure error) (values [][]byte, err error) {
	for _, inbox := range g.mail {
		inbox[g.rank] <- value
	}
	for _, from := range g.mail[g.rank] {
		values = append(values, <-from)
	}
	return values, failure
}

const windowSize = 1 << 20

func newWindows(t *testing.T, ranks []*rank, allocate bool) []osc.Window {
	mail, sizes, windows := make([][]chan []byte, len(ranks)), make([]int, len(ranks)), make([]osc.Window, len(ranks))
	for to := range mail {
		sizes[to] = windowSize
		for range ranks {
			mail[to] = append(mail[to], make(chan []byte, 2))
		}
	}
	together(t, len(ranks), func(i int) (err error) {
		spec := osc.Spec{Sizes: sizes, Allocate: allocate, Memory: make([]byte, windowSize)}
		windows[i], err = ranks[i].windows.NewWindow(group{i, ranks[i].members, mail}, spec)
		return err
	})
	return windows
}

// putAndGet checks a short and a detached transfer in each direction, under the target's lock.
func putAndGet(t *testing.T, w osc.Window, target int) {
	require.NoError(t, w.Lock(target, true))
	for _, size := range []int{8, 300_000} {
		want, got, place := pattern(size+target, size), make([]byte, size), osc.Place{Rank: target}
		require.NoError(t, errors.Join(w.Put(datatype.Slice(want), place), w.Flush(target), w.Get(datatype.Slice(got), place), w.Flush(target)))
		require.Equal(t, want, got)
	}
	require.NoError(t, errors.Join(w.Unlock(target, true), w.Flush(target)))
}
