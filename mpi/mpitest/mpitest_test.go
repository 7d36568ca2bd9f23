package mpitest_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

type runner func(*testing.T, int, func(*testing.T, *mpi.Comm), ...mpi.Option)

var runners = map[string]runner{"Run": mpitest.Run, "RunProcs": mpitest.RunProcs}

func distinctProcesses(t *testing.T, world *mpi.Comm) int {
	pids, err := mpi.AllgatherValue(world, os.Getpid())
	require.NoError(t, err)
	slices.Sort(pids)
	return len(slices.Compact(pids))
}

func TestRunSharesOneProcess(t *testing.T) {
	var ran atomic.Int32
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		require.Equal(t, 1, distinctProcesses(t, world))
		t.Cleanup(func() {
			require.NoError(t, world.Barrier(), "clean-ups come before Finalize")
			ran.Add(1 << world.Rank())
		})
	})
	require.EqualValues(t, 0b111, ran.Load())
}

func TestCheckIsOnUnlessTurnedOff(t *testing.T) {
	confuseTypes := func(want error) func(*testing.T, *mpi.Comm) {
		return func(t *testing.T, c *mpi.Comm) {
			_, err := c.Sendrecv(mpi.Ptr(new(0.0)), 0, 0, mpi.Ptr(new(0)), 0, 0)
			require.ErrorIs(t, err, want)
		}
	}
	mpitest.Run(t, 1, confuseTypes(mpi.ErrMismatch))
	mpitest.Run(t, 1, confuseTypes(nil), mpi.WithParam("mpi_check", "0"))
}

func TestRunProcsTwiceUnderAnOddName(t *testing.T) {
	t.Run("a (b|c) [d]/e*", func(t *testing.T) {
		for ranks := 2; ranks <= 3; ranks++ {
			mpitest.RunProcs(t, ranks, func(t *testing.T, world *mpi.Comm) {
				require.Equal(t, ranks, distinctProcesses(t, world))
			})
		}
	})
}

// TestScenario goes wrong on purpose, when TestOutcomes runs it.
func TestScenario(t *testing.T) {
	name, scenario, _ := strings.Cut(os.Getenv("MPITEST_SCENARIO"), " ")
	if name == "" {
		t.Skip("run by TestOutcomes")
	}
	runners[name](t, 3, func(t *testing.T, world *mpi.Comm) {
		switch {
		case scenario == "skip":
			t.Skip("not today")
		case world.Rank() != 1:
		case scenario == "fatal":
			t.Fatal("rank one gives up")
		case scenario == "error":
			t.Error("rank one is unhappy")
			return
		case scenario == "abort":
			world.Abort(3)
		case scenario == "panic":
			panic("rank one panics")
		}
		t.Log("barrier:", world.Barrier())
	})
}

func TestOutcomes(t *testing.T) {
	for name := range runners {
		for _, tc := range []struct {
			scenario, run string
			passes        bool
			want          []string
		}{
			{"fine", "", true, []string{"rank_0 (", "rank_2 (", "barrier: <nil>"}},
			{"skip", "", true, []string{"--- SKIP", "not today"}},
			{"fatal", "", false, []string{"rank one gives up", "peer lost"}},
			{"error", "", false, []string{"rank one is unhappy", "peer lost"}},
			{"abort", "", false, []string{"rank 1", "aborted the job with status 3"}},
			{"panic", "", false, []string{"rank one panics"}},
			{"fine", "/(rank_2|procs)", true, []string{"barrier: <nil>"}},
		} {
			t.Run(name+" "+tc.scenario+tc.run, func(t *testing.T) {
				cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=30s", "-test.run=^TestScenario$"+tc.run)
				cmd.Env = append(os.Environ(), "MPITEST_SCENARIO="+name+" "+tc.scenario, "GORACE=atexit_sleep_ms=0")
				out, err := cmd.CombinedOutput()
				require.Equal(t, tc.passes, err == nil, "%s", out)
				for _, want := range tc.want {
					require.Contains(t, string(out), want)
				}
				require.NotContains(t, string(out), "test timed out")
			})
		}
	}
}
