package jobenv_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/jobenv"
)

// Two worlds have two secrets, so their ranks prove themselves by their published keys.
func TestRunningWorldsAddEachOther(t *testing.T) {
	for _, settings := range []string{"btl=self,tcp", "btl=self,vader,tcp mpi_pretend_nodes=a,b", "pml=cm mtl=psm2sim mtl_psm2sim_job_key=0123456789abcdef-0123456789abcdef"} {
		t.Run(settings, func(t *testing.T) {
			first, second := startWorld(t, 2, settings+" btl_tcp_encrypt=always"), startWorld(t, 3, settings+" btl_tcp_encrypt=always")
			bind(first) // The context ids of the two worlds now differ.
			exchange(t, first)
			worldWindows := newWindows(t, first, false)

			add := func(r, other *rank, later bool) int {
				return r.Add(jobenv.Process{Host: "there", SharesLoopback: true, NumberThere: other.Size() + r.Rank(), ComesLater: later}, other.Addresses())
			}
			for _, r := range first {
				r.members = []int{0, 1, add(r, second[0], true), add(r, second[1], true), add(r, second[2], true)}
			}
			for _, r := range second {
				r.members = []int{add(r, first[0], false), add(r, first[1], false), 0, 1, 2}
			}
			r := first[1]
			require.Equal(t, []int{2, 5, 1, 4}, []int{r.Size(), r.Processes(), r.NumberAt(0), r.NumberAt(2)})
			require.Equal(t, "there", r.Host(4))
			require.NotContains(t, []int{r.Node(0), r.Node(1), r.Node(2)}, r.Node(3))
			require.Nil(t, r.Sibling(2))

			all := slices.Concat(first, second)
			bind(all)
			exchange(t, all)
			windows := newWindows(t, all, false)
			for origin, w := range windows {
				putAndGet(t, w, (origin+2)%len(all))
			}
			for _, w := range windows {
				require.NoError(t, w.Free())
			}
			putAndGet(t, worldWindows[0], 1)
		})
	}
}
