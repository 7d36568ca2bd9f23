package mpitest_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func BenchmarkAllreduce(b *testing.B) {
	for _, n := range []int{1, 1 << 16} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.SetBytes(int64(8 * n))
			mpitest.Bench(b, 2, func(world *mpi.Comm) func() error {
				sums := mpi.Slice(make([]float64, n))
				return func() error { return world.Allreduce(sums, sums, mpi.Sum) }
			})
		})
	}
}

// BenchmarkSubject is for TestBench. Its rank 1 is slow, and fails in the round that the environment names.
func BenchmarkSubject(b *testing.B) {
	failing, err := strconv.Atoi(os.Getenv("FAILING_ROUND"))
	if err != nil {
		b.Skip("TestBench runs it")
	}
	mpitest.Bench(b, 2, func(world *mpi.Comm) func() error {
		rounds := 0
		b.Cleanup(func() { fmt.Println("rank", world.Rank(), "has run", rounds) })
		return func() error {
			if rounds++; world.Rank() == 1 && rounds == failing {
				return errors.New("out of paper")
			}
			time.Sleep(time.Duration(world.Rank()) * time.Millisecond)
			return nil
		}
	})
}

func TestBench(t *testing.T) {
	run := func(benchTime, failing string) (string, error) {
		cmd := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=Subject", "-test.benchtime="+benchTime)
		cmd.Env = append(os.Environ(), "FAILING_ROUND="+failing, "GORACE=atexit_sleep_ms=0")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for benchTime, rounds := range map[string]string{"7x": "7", "20ms": `\d+`} {
		output, err := run(benchTime, "0")
		require.NoError(t, err, output)
		result := regexp.MustCompile(`BenchmarkSubject\S*\s+(` + rounds + `)\s+\d{7,} ns/op`).FindStringSubmatch(output)
		require.NotNil(t, result, "a round of the slowest rank sleeps for a millisecond:\n%s", output)
		require.Len(t, regexp.MustCompile(`rank [01] has run `+result[1]+"\n").FindAllString(output, -1), 2, output)
	}
	output, err := run("7x", "3")
	require.Error(t, err, output)
	require.Regexp(t, `rank 1 .*out of paper`, output)
}
