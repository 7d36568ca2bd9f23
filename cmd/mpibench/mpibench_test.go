package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestEveryWorkloadCountsAlikeOnAllRanks(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, w := range workloads {
			n := map[string]int{"bytes": 40_000, "receives": 100, "goroutines": 2}[w.scale.unit]
			b := &bench{Comm: world, rank: world.Rank(), n: n}
			_, operations, err := batch(world, w.prepare(b), 2)
			require.NoError(t, err, w.name)
			counts, err := mpi.AllgatherValue(world, operations)
			require.NoError(t, err)
			require.Positive(t, operations, w.name)
			require.Equal(t, []int{operations, operations, operations}, counts, w.name)
			for _, free := range b.cleanups {
				require.NoError(t, free())
			}
		}
	})
}

func TestOutput(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		require.NoError(t, run(world, []string{"latency:8", "barrier"}, &out))
		if world.Rank() == 0 {
			require.Regexp(t, `^latency:8 \d+\.\d{4}\n# barrier on 2 ranks\n +bytes +microseconds +MB/s\n +0 +\d+\.\d{4} +-\n$`, out.String())
		} else {
			require.Empty(t, out.String())
		}
	})
}

func TestBadArguments(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for arg, want := range map[string]string{
			"latancy:8":      "did you mean latency?",
			"x":              "there are latency, touched",
			"latency:-1":     "N must be a number of bytes from 0 to 2147483648",
			"latency:":       "N must be a number of bytes",
			"latency_th:257": "N must be a number of goroutines from 1 to 256",
			"latency:8":      "needs at least 2 ranks",
		} {
			require.ErrorContains(t, run(world, []string{arg}, nil), want)
		}
	})
}

func TestFill(t *testing.T) {
	for _, n := range []int{0, 1, 5, 1024, 5000} {
		b := make([]byte, n)
		fill(b, 7)
		require.Equal(t, bytes.Repeat([]byte{7}, n), b, fmt.Sprint(n))
	}
}
