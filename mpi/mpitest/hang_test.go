package mpitest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// TestHanging hangs on purpose, when TestHangsAreReported runs it.
func TestHanging(t *testing.T) {
	name, scenario, _ := strings.Cut(os.Getenv("MPITEST_HANG"), " ")
	if name == "" {
		t.Skip("run by TestHangsAreReported")
	}
	runners[name](t, 3, func(t *testing.T, world *mpi.Comm) {
		next := (world.Rank() + 1) % 3
		if scenario == "polling" && world.Rank() == 0 {
			for r := world.Irecv(mpi.Buffer{}, next, 7); !r.Test(); {
				time.Sleep(time.Millisecond)
			}
			return
		}
		require.NoError(t, world.Send(mpi.Ptr(new(int32)), (next+1)%3, 8))
		_, _ = world.Recv(mpi.Buffer{}, next, 7)
	}, mpi.WithParam("mpi_test_patience", "200ms"))
}

func TestHangsAreReported(t *testing.T) {
	t.Parallel()
	for name := range runners {
		for scenario, tc := range map[string]struct {
			timeout string
			want    []string
		}{
			"cycle": {"60s", []string{"the ranks hang", "waits in Recv from 2, tag 7, on the world, for ",
				"no receive matches a message of 4 bytes from 1, tag 8, on the world",
				"rank 0 waits for 1, which waits for 2, which waits for 0"}},
			"polling": {"9s", []string{"waits in no MPI call"}},
		} {
			t.Run(name+" "+scenario, func(t *testing.T) {
				if scenario == "polling" {
					testenv.NeedLong(t, "waits for go test's deadline")
				}
				t.Parallel()
				cmd := exec.Command(os.Args[0], "-test.timeout="+tc.timeout, "-test.run=^TestHanging$")
				cmd.Env = append(os.Environ(), "MPITEST_HANG="+name+" "+scenario, "GORACE=atexit_sleep_ms=0")
				out, err := cmd.CombinedOutput()
				require.Error(t, err, "%s", out)
				for _, want := range tc.want {
					require.Contains(t, string(out), want)
				}
			})
		}
	}
}

// All ranks wait for many times mpi_test_patience, while one goroutine sleeps and then computes.
func TestWorkIsNoHang(t *testing.T) {
	t.Parallel()
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(t *testing.T, world *mpi.Comm) {
				if world.Rank() == 0 {
					go func() {
						time.Sleep(200 * time.Millisecond)
						for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
							continue
						}
						_ = mpi.WaitAll(world.Isend(mpi.Buffer{}, 0, 0), world.Isend(mpi.Buffer{}, 1, 0))
					}()
				}
				_, err := world.Recv(mpi.Buffer{}, 0, 0)
				require.NoError(t, err)
			}, mpi.WithParam("mpi_test_patience", "60ms"))
		})
	}
}
