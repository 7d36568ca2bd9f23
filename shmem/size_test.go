package shmem

import (
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

var sizes = map[string]int{
	"0": 0, "4096": 4096, "007": 7, "20k": 20 << 10, "20kk": 20 << 10, "1024M": 1 << 30, "256MB": 256 << 20, "2GiB": 2 << 30,
	"3.1M": 3_250_586, ".5m": 512 << 10, "2.g": 2 << 30, "1.5": 2, "1.00000000000000000000001": 2, "1t": 1 << 40, "1024T": 1 << 50,
}

var notSizes = []string{"", ".", "k", "-1", "+1", "lots", "1e9", "0x10", "1,5g", "1.2.3", "1 g", "20b", "1p", "１", "1024.1t", "99999999999999999999"}

func TestParseSize(t *testing.T) {
	for text, want := range sizes {
		got, err := parseSize(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range notSizes {
		_, err := parseSize(text)
		require.Error(t, err, text)
	}
}

// FuzzParseSize compares with a grammar and exact fractions.
func FuzzParseSize(f *testing.F) {
	for text := range sizes {
		f.Add(text)
	}
	for _, text := range notSizes {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`(?s)^([0-9]+\.?[0-9]*|\.[0-9]+)(?:([kmgtKMGT]).*)?$`)
	units := map[string]int64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseSize(text)
		parts := grammar.FindStringSubmatch(text)
		if parts == nil {
			require.ErrorIs(t, err, errNotASize)
			return
		}
		exact, _ := new(big.Rat).SetString(parts[1])
		exact.Mul(exact, big.NewRat(units[strings.ToLower(parts[2])], 1))
		if exact.Cmp(big.NewRat(maxHeapSize, 1)) > 0 {
			require.ErrorIs(t, err, errTooLarge)
			return
		}
		require.NoError(t, err)
		require.True(t, exact.Cmp(big.NewRat(int64(got), 1)) <= 0 && exact.Cmp(big.NewRat(int64(got-1), 1)) > 0, "%d for %v", got, exact)
	})
}

func TestVariablesInOrder(t *testing.T) {
	weakestFirst := []string{"SHMEM_SYMMETRIC_HEAP_SIZE", "SMA_SYMMETRIC_SIZE", "SHMEM_SYMMETRIC_SIZE"}
	for _, name := range weakestFirst {
		t.Setenv(name, "")
	}
	size, _, err := heapSize()
	require.NoError(t, err)
	require.Equal(t, 256<<20, size)

	for _, name := range weakestFirst {
		t.Setenv(name, " 3k\r")
		size, variable, err := heapSize()
		require.NoError(t, err)
		require.Equal(t, 3<<10, size)
		require.Equal(t, name, variable)

		t.Setenv(name, "lots")
		_, _, err = heapSize()
		require.ErrorIs(t, err, mpi.ErrArg)
		require.ErrorContains(t, err, name+`="lots"`)
	}
}
