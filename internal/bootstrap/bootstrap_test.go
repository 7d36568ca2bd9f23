package bootstrap

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/mca"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUnsupportedLaunchers(t *testing.T) {
	alone, err := mca.Load(mca.Sources{Environ: []string{"OMPI_MCA_pmi_singleton=1"}})
	require.NoError(t, err)
	for environ, refusal := range map[string]string{
		"":                                         "",
		"SLURM_NTASKS=8 SLURM_PROCID=0":            "",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0":       "",
		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0":       "",
		"OMPI_COMM_WORLD_SIZE=4 STARLING_JOINED=0": "", // a rank's child
		"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0":       "Open MPI's mpirun",
		"OMPI_COMM_WORLD_SIZE=4 STARLING_HOST=a":   "PMI_FD is missing",
		"SLURM_STEP_NUM_TASKS=2":                   "srun --mpi=pmi2",
		"PMI_RANK=0 PMI_SIZE=2":                    "no PMI_FD or PMI_PORT: use Starling's mpirun",
		"PMI_RANK=0 PMI_SIZE=1 PALS_RANKID=0":      "",
		"PALS_RANKID=0":                            "PALS",
		"ALPS_APP_PE=0":                            "aprun",
		"FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2":         "pmi=simple",
		"MV2_COMM_WORLD_SIZE=2":                    "mpirun_rsh",
		"JSM_NAMESPACE_SIZE=2":                     "jsrun",
		"MP_PROCS=4":                               "", // a batch script has it
		"MP_PROCS=4 MP_CHILD=0":                    "poe",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=3":       "PMIx launcher",
		"PMIX_RANK=0":                              "PMIx launcher",
	} {
		conn, err := Connect(strings.Fields(environ), nil)
		if refusal != "" {
			require.ErrorContains(t, err, refusal)
			conn, err = Connect(strings.Fields(environ), alone)
		}
		require.NoError(t, err, environ)
		require.Equal(t, []int{0, 1}, []int{conn.Rank(), conn.Size()})
		require.NoError(t, conn.Fence(t.Context()))
		require.NoError(t, conn.Close(true))
	}
}

func TestDescriptorThatAWrapperClosed(t *testing.T) {
	t.Setenv(frame.JoinedVar, "")
	_, err := Connect([]string{"PMI_FD=9999", "PMI_RANK=0", "PMI_SIZE=2"}, nil)
	require.ErrorContains(t, err, "PMI_FD=9999 is not the launcher's socket")
}

func each(conns []Conn, body func(Conn)) {
	var ranks sync.WaitGroup
	for _, conn := range conns {
		ranks.Go(func() { body(conn) })
	}
	ranks.Wait()
}

func TestGroupExchange(t *testing.T) {
	var notices strings.Builder
	group := NewGroup(3, &notices)
	each(group.Conns(), func(c Conn) {
		assert.NoError(t, c.Put("k", []byte{byte(c.Rank())}))
		assert.ErrorContains(t, c.Put("k", nil), "put before")
		assert.ErrorContains(t, c.Put("a-b", nil), "letters, digits")
		_, err := c.Get(c.Rank(), "k")
		assert.ErrorIs(t, err, ErrNoKey)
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
	for want, fail := range map[string]func(*Group, Conn){
		"rank 1 aborted the job with status 1: why": func(_ *Group, c Conn) { c.Abort(256, "why"); panic("Abort returned") },
		"rank 1 left the job without finalizing":    func(_ *Group, c Conn) { c.Close(false) },
		"from outside":                              func(g *Group, _ Conn) { g.Fail(1, errors.New("from outside")) },
	} {
		group := NewGroup(3, io.Discard)
		each(group.Conns(), func(c Conn) {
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

func TestLifelineAcceptsOnlyItsPeer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	listen := func() (contact, <-chan net.Conn) {
		listener, d, err := listenForLifeline(true, nil)
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		accepted := make(chan net.Conn)
		go d.accept(ctx, listener, nil, accepted)
		return d, accepted
	}
	right, accepted := listen()
	other, _ := listen()
	for _, noise := range []string{"", strings.Repeat("x", 4096), right.greeting} {
		stray, err := net.Dial(right.network, right.addresses[0])
		require.NoError(t, err)
		defer stray.Close()
		_, _ = io.WriteString(stray, noise)
	}

	decoded, err := decodeContact(right.encode())
	require.NoError(t, err)
	decoded.addresses = other.addresses
	_, err = decoded.dial(ctx, nil, time.Minute)
	require.ErrorContains(t, err, other.addresses[0]+": something else listens there")

	decoded.addresses = append(decoded.addresses, right.addresses...)
	caller, err := decoded.dial(ctx, nil, time.Minute)
	require.NoError(t, err)
	_, _ = io.WriteString(caller, "hello")
	caller.Close()
	conn := <-accepted
	defer conn.Close()
	heard, _ := io.ReadAll(conn)
	require.Equal(t, "hello", string(heard))
}

func FuzzPorts(f *testing.F) {
	for _, seed := range []string{"5000-5100, 6000", "0", "9-1", "65536", "-", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		ranges, _ := parsePorts(list)
		for _, r := range ranges {
			require.True(t, list == "" || 1 <= r.first && r.first <= r.last && r.last <= 65535, r)
		}
	})
}
