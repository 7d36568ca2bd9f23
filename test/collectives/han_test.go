package collectives

import (
	"testing"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// onNodes returns a setup with ranks on pretend nodes. inOrder says that each has a run of ranks, and
// so that coll/han must take operations that do not commute.
func onNodes(nodes string, inOrder bool, ranks ...int) setup {
	s := setup{name: nodes, ranks: ranks}
	s.Collectives = []string{"barrier", "bcast", "reduce", "allreduce", "allgather", "allgatherv",
		"gather", "gatherv", "scatter", "scatterv", "alltoallv", "scan", "exscan"}
	s.allows = func(c colltest.Call, got choice) bool {
		takes := true
		switch c.Collective {
		case "reduce", "allreduce":
			takes = inOrder || c.Commutative
		case "scan", "exscan":
			takes = inOrder
		}
		return (got.component == "han") == takes
	}
	return s.with("mpi_pretend_nodes", nodes).with("coll_sm_setup_after", "5")
}

func inSegments(s setup) setup {
	return s.with("coll_han_bcast_segsize", "128").with("coll_han_reduce_segsize", "132")
}

func TestHan(t *testing.T) {
	for _, s := range []setup{
		onNodes("a,b", false, 3, 4, 7), onNodes("a,b,c", false, 8), onNodes("a:2,b:2", false, 5),
		onNodes("a:2,b:3,c:1", true, 3, 5, 6), onNodes("a:4,b:5", true, 9).with("pml_ob1_unexpected_limit", "0"),
	} {
		check(t, inSegments(s))
	}
	for _, s := range testenv.First(1, onNodes("a:31,b:1", true, 32), onNodes("a:1,b:31", true, 32)) {
		s.Calls = 4
		check(t, s)
	}
	large := onNodes("a,b:2", false, 4, 5)
	large.Collectives, large.Sizes, large.Calls, large.LargeCases = []string{"bcast", "reduce", "allreduce", "allgather"}, []int{20_003}, 2, true
	check(t, large)
}

func TestHanAsProcesses(t *testing.T) {
	for _, s := range []setup{onNodes("a,b", false, 5), onNodes("a:3,b:1", true, 4)} {
		s.processes = true
		check(t, inSegments(s))
	}
}

func TestHanNeedsTwoLevels(t *testing.T) {
	for _, s := range []setup{onNodes("a", true, 3), onNodes("a,b,c", true, 3)} {
		s.Calls, s.allows = 2, func(_ colltest.Call, got choice) bool { return got.component != "han" }
		check(t, s)
	}
}

func TestHanMismatch(t *testing.T) {
	checkMismatch(t, onNodes("a,b", false), 6)
	checkMismatch(t, onNodes("a:3,b:1,c:2", true), 6)
}
