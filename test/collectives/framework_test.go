package collectives

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/op"
)

// A script is a component whose Scan does what a test tells it to. It takes short broadcasts too, and records all choices.
type script struct {
	scan        func(*coll.Comm) error
	made, freed atomic.Int32
	choices     []string // Only rank 0's are recorded.
}

var (
	scriptName = mca.String("coll_script_name", "", "the test whose script to use")
	scripts    sync.Map
)

func init() {
	coll.Register(coll.Component{Name: "script", Priority: 100, OnlyByName: true,
		Open: func(_ job.Env, params *mca.Params) (coll.Module, error) {
			s, _ := scripts.Load(scriptName.In(params))
			return s.(*script), nil
		}})
}

func (s *script) NewContext(c *coll.Comm) coll.Context {
	s.made.Add(1)
	return scriptContext{s, c}
}

func (s *script) Observe(c *coll.Comm, kind coll.Kind, component, algorithm string) {
	if c.Env().Rank() == 0 && kind != coll.Barrier {
		s.choices = append(s.choices, component+" "+algorithm)
	}
}

type scriptContext struct {
	script *script
	c      *coll.Comm
}

func (m scriptContext) Free()                               { m.script.freed.Add(1) }
func (m scriptContext) Scan(_, _ []byte, _ op.Kernel) error { return m.script.scan(m.c) }

func (m scriptContext) Bcast(buf datatype.Buffer, root int) error {
	if buf.Size() > 1024 {
		return coll.ErrSkip
	}
	m.c.Announce("short")
	for rank := range m.c.Size() {
		if rank != root && m.c.Rank() == root {
			m.c.Send(buf, rank)
		} else if rank != root && m.c.Rank() == rank {
			m.c.Recv(buf, root)
		}
	}
	return nil
}

func (s *script) run(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	scripts.Store(t.Name(), s)
	opts = append(opts, mpi.WithParam("coll", "script"), mpi.WithParam(scriptName.Name(), t.Name()))
	testfabric.Run(t, ranks, body, opts...)
}

func runScript(world *mpi.Comm) error { return world.Scan(mpi.Buffer{}, mpi.Buffer{}, mpi.Sum) }

func runScriptOnce(t *testing.T, world *mpi.Comm) { require.NoError(t, runScript(world)) }

func broadcastSmallAndLarge(t *testing.T, world *mpi.Comm) {
	for _, size := range []int{8, 2000} {
		got := make([]byte, size)
		if world.Rank() == 1 {
			got[size-1] = 7
		}
		require.NoError(t, world.Bcast(mpi.Slice(got), 1))
		require.EqualValues(t, 7, got[size-1])
	}
}

func TestDeclinedCallGoesToNextComponent(t *testing.T) {
	var s script
	s.run(t, 3, broadcastSmallAndLarge)
	require.Equal(t, []string{"script short", "tuned knomial"}, s.choices)
}

func TestOverrideBeatsPriority(t *testing.T) {
	var s script
	s.run(t, 3, broadcastSmallAndLarge, mpi.WithParam("coll_tuned_bcast_algorithm", "binomial"))
	require.Equal(t, []string{"tuned binomial", "tuned binomial"}, s.choices)
}

func TestRuleOverridesOnlyTheCallsThatItFits(t *testing.T) {
	for limits, want := range map[string][]string{
		"max_bytes = 8": {"tuned binomial", "tuned knomial"},
		"min_bytes = 9": {"script short", "tuned binomial"},
		"min_ranks = 4": {"script short", "tuned knomial"},
	} {
		path := fixture.File(t, "rules.toml", "[[bcast]]\nalgorithm = 'binomial'\n"+limits)
		var s script
		s.run(t, 3, broadcastSmallAndLarge, mpi.WithParam("coll_tuned_dynamic_rules_filename", path))
		require.Equal(t, want, s.choices, limits)
	}
}

func TestSubsetsRunTheirOwnCollectives(t *testing.T) {
	s := script{scan: func(c *coll.Comm) error {
		outer := c.Subset([]int{4, 0, 3})
		if outer == nil {
			assert.Contains(t, []int{1, 2}, c.Rank())
			return nil
		}
		mine, all := c.Rank(), make([]int, 3)
		assert.NoError(t, outer.Allgather(datatype.Slice(all), datatype.Ptr(&mine)))
		assert.Equal(t, []int{4, 0, 3}, all)
		if inner := outer.Subset([]int{2, 0}); inner != nil {
			assert.Equal(t, []int{3, 4}, inner.WorldRanks())
			assert.NoError(t, inner.Bcast(datatype.Ptr(&mine), 0))
			assert.Equal(t, 3, mine)
		}
		return nil
	}}
	s.run(t, 5, runScriptOnce)
	require.GreaterOrEqual(t, int(s.made.Load()), 5+3+2)
	require.Equal(t, s.made.Load(), s.freed.Load())
}

func TestKeysAreSharedAndFresh(t *testing.T) {
	var mu sync.Mutex
	holders := map[string]int{}
	s := script{scan: func(c *coll.Comm) error {
		c.Fail(job.ErrMismatch) // An error must not keep a module from setting itself up.
		for _, c := range []*coll.Comm{c, c, c.Subset([]int{0, 1, 2, 3, 4, 5}), c.Subset([]int{5, 4, 3, 2, 1, 0})} {
			key, err := c.NewKey()
			assert.NoError(t, err)
			mu.Lock()
			holders[key]++
			mu.Unlock()
		}
		return nil
	}}
	s.run(t, 6, func(t *testing.T, world *mpi.Comm) { require.ErrorIs(t, runScript(world), mpi.ErrMismatch) })
	require.Len(t, holders, 4)
	for _, count := range holders {
		require.Equal(t, 6, count)
	}
}

func TestMismatchPropagatesDownstream(t *testing.T) {
	s := script{scan: func(c *coll.Comm) error {
		data := datatype.Slice(make([]byte, []int{16, 8, 8, 8}[c.Rank()]))
		if c.Rank() > 0 {
			c.Recv(data, c.Rank()-1)
		}
		if c.Rank() < 3 {
			c.Isend(data, c.Rank()+1)
		}
		return nil
	}}
	s.run(t, 4, func(t *testing.T, world *mpi.Comm) {
		switch err := runScript(world); world.Rank() {
		case 0:
			require.NoError(t, err)
		case 1:
			require.ErrorIs(t, err, mpi.ErrTruncated)
			require.EqualError(t, err, "mpi: rank 1: Scan: ranks disagree about sizes: from rank 0: message truncated: 16 bytes for a buffer of 8; every rank must size its buffer before the call")
		default:
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		require.NoError(t, world.Barrier())
	})
}

func TestScratchIsNotKeptForGood(t *testing.T) {
	var lent [2]weak.Pointer[byte]
	s := script{scan: func(c *coll.Comm) error {
		lent[c.Rank()] = weak.Make(&c.Scratch(3 << 20)[0])
		return nil
	}}
	s.run(t, 2, func(t *testing.T, world *mpi.Comm) {
		runScriptOnce(t, world)
		for range 3 {
			runtime.GC()
		}
		require.Nil(t, lent[world.Rank()].Value())
	})
}

// The panic comes while a subset has a receive open, which must not outlive the call.
func TestPanicWithdrawsOpenTransfers(t *testing.T) {
	s := script{scan: func(c *coll.Comm) error {
		sub := c.Subset([]int{0, 1})
		if c.Rank() == 0 {
			sub.Irecv(datatype.Ptr(new(int)), 1)
			sub.Isend(datatype.Slice(make([]byte, 1<<20)), 1)
			sub.Start()
			panic(errors.ErrUnsupported)
		}
		return nil
	}}
	s.run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			require.PanicsWithValue(t, errors.ErrUnsupported, func() { _ = runScript(world) })
		} else {
			require.NoError(t, runScript(world))
		}
		require.ErrorIs(t, world.Barrier(), mpi.ErrRevoked)
	})
}
