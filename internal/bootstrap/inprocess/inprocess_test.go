package inprocess

import (
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUnsupportedLaunchers(t *testing.T) {
	alone := fixture.Params(t, "pmi_singleton=1")
	for environ, refusal := range map[string]string{
		"":                                         "",
		"SLURM_NTASKS=8 SLURM_PROCID=0":            "",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0":       "",
		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0":       "",
		"OMPI_COMM_WORLD_SIZE=4 STARLING_JOINED=0": "", // This is a rank's child.
		"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0":       "Open MPI's mpirun",
		"OMPI_COMM_WORLD_SIZE=4 STARLING_HOST=a":   "PMI_FD is missing",
		"SLURM_STEP_NUM_TASKS=2":                   "srun --mpi=pmi2",
		"PMI_RANK=0 PMI_SIZE=2":                    "no PMI_FD or PMI_PORT: use Starling's mpirun",
		"PMI_RANK=0 PMI_SIZE=1 PALS_RANKID=0":      "",
		"PMI_FD=20 PMI_RANK=0 PMI_SIZE=2":          "the parameter bootstrap", // Only the singleton is linked.
		"PALS_RANKID=0":                            "PALS",
		"ALPS_APP_PE=0":                            "aprun",
		"FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2":         "pmi=simple",
		"MV2_COMM_WORLD_SIZE=2":                    "mpirun_rsh",
		"JSM_NAMESPACE_SIZE=2":                     "jsrun",
		"MP_PROCS=4":                               "", // A batch script has it.
		"MP_PROCS=4 MP_CHILD=0":                    "poe",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=3":       "PMIx launcher",
		"PMIX_RANK=0":                              "PMIx launcher",
	} {
		conn, err := bootstrap.Connect(strings.Fields(environ), nil)
		if refusal != "" {
			require.ErrorContains(t, err, refusal)
			conn, err = bootstrap.Connect(strings.Fields(environ), alone)
		}
		require.NoError(t, err, environ)
		require.Equal(t, []int{0, 1}, []int{conn.Rank(), conn.Size()})
		require.NoError(t, conn.Fence(t.Context()))
		require.NoError(t, conn.Close(true))
	}
}

func each(conns []bootstrap.Conn, body func(bootstrap.Conn)) {
	var ranks sync.WaitGroup
	for _, conn := range conns {
		ranks.Go(func() { body(conn) })
	}
	ranks.Wait()
}

func TestGroupExchange(t *testing.T) {
	var notices strings.Builder
	group := NewGroup(3, &notices)
	each(group.Conns(), func(c bootstrap.Conn) {
		assert.NoError(t, c.Put("k", []byte{byte(c.Rank())}))
		assert.ErrorContains(t, c.Put("k", nil), "put before")
		assert.ErrorContains(t, c.Put("a-b", nil), "letters, digits")
		_, err := c.Get(c.Rank(), "k")
		assert.ErrorIs(t, err, bootstrap.ErrNoKey)
		assert.NoError(t, c.Fence(t.Context()))
		value, _ := c.Get(2, "k")
		assert.Equal(t, []byte{2}, value)
		c.Notice("once")
		c.Describe(func() string { return "idle" })
		assert.NoError(t, c.Fence(t.Context()))
		assert.NoError(t, c.Close(true))
	})
	require.Equal(t, "starling: once\n", notices.String())
	require.Equal(t, []string{"idle", "idle", "idle"}, group.States())
	_, cause := group.Failure()
	require.NoError(t, cause)
}

func TestGroupFailures(t *testing.T) {
	for want, fail := range map[string]func(*Group, bootstrap.Conn){
		"rank 1 aborted the job with status 1: why": func(_ *Group, c bootstrap.Conn) { c.Abort(256, "why"); panic("Abort returned") },
		"rank 1 left the job without finalizing":    func(_ *Group, c bootstrap.Conn) { c.Close(false) },
		"from outside":                              func(g *Group, _ bootstrap.Conn) { g.Fail(1, errors.New("from outside")) },
	} {
		group := NewGroup(3, io.Discard)
		each(group.Conns(), func(c bootstrap.Conn) {
			if c.Rank() == 1 {
				fail(group, c)
				return
			}
			assert.EqualError(t, c.Fence(t.Context()), want)
			var blamed int
			c.Watch(func(rank int, _ error) { blamed = rank })
			assert.Equal(t, 1, blamed)
			c.Abort(9, "secondary")
		})
		_, cause := group.Failure()
		require.EqualError(t, cause, want)
	}
}
