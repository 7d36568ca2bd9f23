package launcher

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// mpirun serves PMI-1 too, so the component for srun and Hydra can run under it, lifelines and all.
func TestBootstrapIsChosenByItsParameter(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		for list, used := range map[string]string{"": "mpirun", "^mpirun": "pmi"} {
			r := on.run(t, "--mca", "bootstrap", list, "--mca", "bootstrap_base_verbose", "1", "-n", "4", program).OK()
			require.Equal(t, []string{"0 6 []", "1 6 []", "2 6 []", "3 6 []"}, r.Lines())
			require.Equal(t, 4, strings.Count(r.Stderr, "bootstrap: using "+used+" "), r)
		}
		on.run(t, "--mca", "bootstrap", "singleton", program).Exits(1, "the parameter bootstrap")
	})
}
