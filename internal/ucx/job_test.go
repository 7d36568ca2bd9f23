//go:build cgo && linux

package ucx

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var prefix = flag.String("ucx-prefix", "", "test the UCX under this prefix")

// A testRank is driven from the test's goroutine, and otherwise polls only in the background.
type testRank struct {
	*Worker
	t   *testing.T
	env *jobenv.Env
	log strings.Builder
}

func onEachTransport(t *testing.T, body func(t *testing.T, a, b *testRank)) {
	for _, transports := range []string{"sm", "tcp"} {
		t.Run(transports, func(t *testing.T) {
			testenv.UseUCX(t, transports)
			ranks := startJob(t, 2)
			body(t, ranks[0], ranks[1])
			finalize(ranks)
			for _, r := range ranks {
				assert.NotContains(t, r.log.String(), "closing:", "UCX found something left over")
			}
		})
	}
}

func startJob(t *testing.T, size int) []*testRank {
	ranks, group := make([]*testRank, size), inprocess.NewGroup(size, t.Output())
	members := jobenv.InProcess(group.Conns())
	require.NoError(t, errors.Join(fixture.Together(size, func(i int) error {
		ranks[i] = &testRank{t: t}
		err := ranks[i].start(members[i])
		if err != nil {
			group.Fail(i, err)
		}
		return err
	})...))
	return ranks
}

func (r *testRank) start(member jobenv.Member) error {
	params, err := mca.Load(mca.Sources{Log: &r.log, Program: []mca.Setting{
		{Name: "pml_ucx_verbose", Value: "2"}, {Name: "pml_ucx_prefix", Value: *prefix},
	}})
	if err == nil {
		r.env, err = jobenv.Join(member, params)
	}
	if err == nil {
		r.Worker, err = Open(r.env, params, true)
	}
	if err == nil {
		err = r.env.Exchange(nil)
	}
	if err == nil {
		err = r.Start()
	}
	if err == nil {
		r.env.Driver().Start()
	}
	return err
}

func finalize(ranks []*testRank) {
	for _, r := range ranks {
		r.await(r.Drain)
	}
	for _, r := range ranks {
		r.env.Stop()
		require.NoError(r.t, r.env.Close())
	}
}

func (r *testRank) locked(f func()) {
	r.env.Engine().Lock()
	defer r.env.Engine().Unlock()
	f()
}

func (r *testRank) await(start func(*job.Request)) {
	r.t.Helper()
	require.NoError(r.t, r.try(func(request *job.Request) error {
		start(request)
		return nil
	}))
}

// try starts an operation and waits for it.
func (r *testRank) try(start func(*job.Request) error) (err error) {
	r.locked(func() {
		request := r.env.Driver().NewRequest()
		if err = start(request); err == nil {
			_, err = r.env.Driver().Wait(request)
		}
	})
	return err
}
