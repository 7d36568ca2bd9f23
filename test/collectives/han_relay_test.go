package collectives

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/pml"
)

// With a limit of 64 bytes a call has short blocks, long ones or both, and a mismatch can straddle the limit.
func TestHanRelaysShortAndLongBlocks(t *testing.T) {
	for _, s := range []setup{onNodes("a,b,c", false, 7), onNodes("a:3,b:1,c:2", true, 6).with("pml_ob1_unexpected_limit", "0")} {
		s = s.with("coll_han_relay_limit", "64")
		s.Collectives, s.Sizes, s.Calls = []string{"gatherv", "scatterv", "alltoallv"}, []int{5, 8, 6, 0, 7}, 12
		check(t, s)
		checkMismatch(t, s, 6)

		s.name, s.Collectives, s.Sizes = s.name+" equal blocks", []string{"gather", "scatter"}, []int{8, 9, 512, 513}
		s.allows = func(c colltest.Call, got choice) bool { return (got.component == "han") == (c.Cells <= 512) }
		check(t, s)
		checkMismatch(t, s, 6)
	}
}

func equalBlocks(ranks, bytes int) []mpi.Buffer {
	return mpi.Slice(make([]byte, ranks*bytes)).Split(slices.Repeat([]int{bytes}, ranks)...)
}

func TestHanLeavesAlltoallvForAWhileAfterLongBlocks(t *testing.T) {
	onNodes("a:2,b:3", true).launch(t, 5, func(t *testing.T, world *mpi.Comm, w *observer) {
		var relayed []int
		for i, bytes := range slices.Concat([]int{8, 5000}, slices.Repeat([]int{8}, 33)) {
			w.take()
			require.NoError(t, world.Alltoallv(equalBlocks(5, bytes), equalBlocks(5, bytes)))
			if w.take().component == "han" {
				relayed = append(relayed, i)
			}
		}
		require.Equal(t, []int{0, 1, 33, 34}, relayed)
	})
}

func TestNodesThatShareCoresSendFewestMessages(t *testing.T) {
	s := onNodes("a,b,c,d,e", true, 5)
	want := map[string]choice{"alltoallv": {"han", "relayed"}, "allreduce": {"tuned", "basic_linear"}}
	if runtime.NumCPU() >= 5 {
		t.Skip("this test needs more ranks than processors")
	}
	s.processes, s.Collectives = true, []string{"alltoallv", "allreduce"}
	s.allows = func(c colltest.Call, got choice) bool { return got == want[c.Collective] }
	check(t, s)
}

// crossings counts the messages of collectives that each rank has sent to other nodes, under the layer "crossings".
var crossings [9]atomic.Int64

type crossingsLayer struct {
	pml.Module
	env job.Env
}

// A crossingsContext is right only for a communicator of the world's ranks.
type crossingsContext struct {
	pml.Context
	env job.Env
}

func init() {
	pml.Register(pml.Component{Name: "crossings", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (pml.Module, error) {
		ob1, _ := pml.Framework.Lookup("ob1")
		inner, err := ob1.Open(env, params)
		return crossingsLayer{inner, env}, err
	}})
}

func (m crossingsLayer) NewContext() (pml.Context, error) {
	inner, err := m.Module.NewContext()
	return crossingsContext{inner, m.env}, err
}

func (c crossingsContext) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	if pml.IsCollectiveTag(tag) && c.env.Node(to) != c.env.Node(c.env.Rank()) {
		crossings[c.env.Rank()].Add(1)
	}
	c.Context.Send(r, src, to, tag, mode)
}

func TestHanSendsFewerMessagesBetweenNodes(t *testing.T) {
	const ranks, root = len(crossings), 4
	for _, tc := range []struct {
		collective string
		want       int64 // There are three nodes.
	}{
		{"gather", 2}, {"gatherv", 2}, {"scatter", 2}, {"scatterv", 2}, {"allgatherv", 6}, {"alltoallv", 6}, {"scan", 2}, {"exscan", 2},
	} {
		count := func(components string) int64 {
			var total atomic.Int64
			s := setup{}.with("mpi_pretend_nodes", "a:3,b:3,c:3").with("pml", "crossings").with("coll", components)
			s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) {
				dst, src := mpi.Slice(make([]byte, 8)), mpi.Slice(make([]byte, 8))
				all, blocks := mpi.Slice(make([]byte, 8*ranks)), equalBlocks(ranks, 8)
				crossings[world.Rank()].Store(0)
				require.NoError(t, map[string]func() error{
					"gather":     func() error { return world.Gather(all, src, root) },
					"gatherv":    func() error { return world.Gatherv(blocks, src, root) },
					"scatter":    func() error { return world.Scatter(dst, all, root) },
					"scatterv":   func() error { return world.Scatterv(dst, blocks, root) },
					"allgatherv": func() error { return world.Allgatherv(blocks, src) },
					"alltoallv":  func() error { return world.Alltoallv(blocks, blocks) },
					"scan":       func() error { return world.Scan(dst, src, mpi.Sum) },
					"exscan":     func() error { return world.Exscan(dst, src, mpi.Sum) },
				}[tc.collective]())
				total.Add(crossings[world.Rank()].Load())
			})
			return total.Load()
		}
		levels, flat := count("han"), count("tuned")
		t.Logf("%s: %d messages, and %d without han", tc.collective, levels, flat)
		require.Equal(t, tc.want, levels, tc.collective)
		require.Less(t, levels, flat, tc.collective)
	}
}

// Rank 1's block is as long as the bundle of a shorter one, and over the limit. Neither may pass for the other.
func TestHanBundleIsNotTakenForABlock(t *testing.T) {
	onNodes("a:2,b:2", true).with("coll_han_relay_limit", "64").launch(t, 4, func(t *testing.T, world *mpi.Comm, _ *observer) {
		n := []int{7, 9, 7, 7}[world.Rank()]
		if err := world.Scatter(mpi.Slice(make([]int64, n)), mpi.Slice(make([]int64, 4*n)), 0); world.Rank() == 1 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		requireUsable(t, world)
	})
}

// Short blocks go to a leader and long ones to the root, so each of those waits for a rank that sends it nothing.
func TestHanGatherOfShortAndLongBlocks(t *testing.T) {
	t.Parallel()
	for name, sizes := range map[string][]int{"a short leader": {8, 5000, 5000, 5000}, "a long root": {8, 5000, 8, 8}} {
		t.Run(name, func(t *testing.T) {
			onNodes("a,b", false).with("coll_base_mismatch_grace", "20ms").launch(t, 4, func(t *testing.T, world *mpi.Comm, _ *observer) {
				n := sizes[world.Rank()]
				if err := dup(t, world).Gather(mpi.Slice(make([]byte, 4*n)), mpi.Slice(make([]byte, n)), 1); world.Rank() == 1 {
					require.ErrorIs(t, err, mpi.ErrMismatch)
				}
				requireUsable(t, world)
			})
		})
	}
}
