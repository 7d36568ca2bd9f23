package collectives

import (
	"fmt"
	"testing"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

func TestRandomPrograms(t *testing.T) {
	asProcesses := inSharedMemory("sm as processes")
	asProcesses.processes = true
	setups := append(everyDataPath(), asProcesses,
		setup{name: "sm declines some"}.with("coll_sm_pair_limit", "64").with("coll_sm_fragment_size", "192"),
		setup{name: "a user's choice before sm"}.with("coll_tuned_allreduce_algorithm", "ring"),
		setup{name: "unbuffered"}.with("mpi_pretend_nodes", "a,b").with("pml_ob1_unexpected_limit", "0").with("coll_han_relay_limit", "32"),
		setup{name: "checked"}.with("mpi_check", "1"))
	for i, s := range testenv.First(len(everyDataPath()), setups...) {
		for round := range testenv.Pick(1, 12) {
			ranks, seed := 2+(i+round+2)%4, uint64(100*round+i) // The setups of han need over 2 ranks in the first round.
			if testenv.Brief() {
				ranks = min(ranks, 3)
			}
			t.Run(fmt.Sprint(s.name, "/", ranks, "_ranks/seed_", seed), func(t *testing.T) {
				s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) {
					colltest.Plan{Sizes: []int{0, 1, 1, 4, 5, 67, testenv.Pick(9, 601)}}.CheckProgram(t, world, seed)
				})
			})
		}
	}
}
