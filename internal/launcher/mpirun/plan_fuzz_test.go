package mpirun

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

var largeNumber = regexp.MustCompile(`\d{3}`)

// FuzzPlan takes options, an app file and a batch system's variables all the way to a plan.
func FuzzPlan(f *testing.F) {
	f.Add("-H a:2,n[1-2] --map-by ppr:1:socket:PE=2 --rank-by core --bind-to core p : -n 1 q", "", "", "", "")
	f.Add("--oversubscribe --cpu-set 1-3 --app apps", "-n 3 --map-by numa:span 'a b' # c\n-N 2 d", "n[1-3]", "2(x2),1", "")
	f.Add("--map-by seq --use-hwthread-cpus p", "", "", "", "a 2 b 1")
	hardware, err := json.Marshal(placement.Hardware{Topology: topology.Uniform(2, 2, 2)})
	require.NoError(f, err)
	params := fixture.Params(f, "")
	f.Fuzz(func(t *testing.T, line, apps, nodes, tasks, lsf string) {
		c, err := cmdline.Parse(strings.Fields(line), func(string) (string, error) { return apps, nil })
		if err != nil || c.Help || c.Version || c.Rankfile != "" || largeNumber.MatchString(line+apps+nodes+tasks+lsf) {
			return // A large job is legal, but slow.
		}
		for i := range c.Segments {
			c.Segments[i].Hostfile = "" // No file of this machine is read.
		}
		c.Rules.DryRun, c.Rules.ReportBindings, c.DisplayAllocation = true, true, true
		var out strings.Builder
		in := &invocation{stdout: &out, stderr: io.Discard, describeHost: func() []byte { return hardware }, environ: proc.Environ{"LSB_MCPU_HOSTS=" + lsf}}
		if nodes != "" {
			in.environ = proc.Environ{"SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=" + nodes, "SLURM_TASKS_PER_NODE=" + tasks}
		}
		if p, err := in.newPlanner(c, params); err == nil && p.dryRun() == nil {
			require.Contains(t, out.String(), "  rank 0: app 0 ")
		}
	})
}
