package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestEveryWorkloadRunsOnTwoAndThreeRanks(t *testing.T) {
	// 1001 bytes are no whole number of elements, and 40,000 are too many to be sent eagerly.
	sizes := map[string][]int{"bytes": {0, 1001, 40_000}, "receives": {1, 100}, "goroutines": {2},
		"structs": {0, 5}, "cells": {4, 5}, "microseconds": {0, 10}, "record bytes": {1001}}
	t.Chdir(t.TempDir())
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		pair, err := world.Split(world.Rank()/2, 0)
		require.NoError(t, err)
		for _, comm := range []*mpi.Comm{world, pair} {
			if comm.Size() < 2 {
				continue
			}
			for _, w := range workloads {
				require.NotEmpty(t, sizes[w.scale.unit], w.name)
				for _, n := range sizes[w.scale.unit] {
					checkWorkload(t, comm, w, n)
				}
			}
		}
	})
}

// checkWorkload requires that all ranks count alike, and that no message is left for the next workload.
func checkWorkload(t *testing.T, comm *mpi.Comm, w workload, n int) {
	label := fmt.Sprintf("%s:%d on %d ranks", w.name, n, comm.Size())
	b := newBench(t.Context(), comm, n)
	b.pool = 50_000 // The largest message then starts over in its second round.
	_, operations, err := batch(comm, w.prepare(b), 2)
	require.NoError(t, err, label)
	_, found, err := comm.Iprobe(mpi.AnySource, mpi.AnyTag)
	require.NoError(t, err, label)
	require.False(t, found, label)
	counts, err := mpi.AllgatherValue(comm, operations)
	require.NoError(t, err, label)
	require.Positive(t, operations, label)
	require.Equal(t, slices.Repeat([]int{operations}, comm.Size()), counts, label)
	require.NoError(t, b.close(nil), label)
}

func TestOutput(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), world, []string{"latency:8", "barrier"}, &out))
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
			"faces:3":        "N must be a number of cells from 4 to 512",
			"cold:268435457": "N must be a number of bytes from 0 to 268435456",
			"latency:8":      "needs at least 2 ranks",
		} {
			require.ErrorContains(t, run(t.Context(), world, []string{arg}, nil), want)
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
