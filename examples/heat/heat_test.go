package main

import (
	"context"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

const testWidth, testHeight = 61, 37

// solveOn goes on from a checkpoint, if there is one.
func solveOn(t *testing.T, ranks int, checkpoint string) (field []float64) {
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		s, err := newStrip(world, testWidth, testHeight)
		require.NoError(t, err)
		found, err := s.load(checkpoint)
		require.NoError(t, err)
		require.Equal(t, checkpoint != "", found)
		_, err = s.solve(t.Context(), 1e-11, func(int, float64) {})
		require.NoError(t, err)
		whole, err := s.gather()
		require.NoError(t, err)
		if world.Rank() == 0 {
			field = whole
		}
	})
	return field
}

func TestFieldIsSteady(t *testing.T) {
	field := solveOn(t, 3, "")
	at := func(x, y int) float64 {
		if x < 0 || x == testWidth || y < 0 || y == testHeight {
			return 0
		}
		return field[y*testWidth+x]
	}
	held := map[float64]bool{}
	for _, spot := range spots {
		held[spot.temperature] = true
	}
	free := 0
	for i, v := range field {
		if x, y := i%testWidth, i/testWidth; !held[v] {
			require.InDelta(t, (at(x-1, y)+at(x+1, y)+at(x, y-1)+at(x, y+1))/4, v, 1e-9, "at %d, %d", x, y)
			free++
		}
	}
	require.Greater(t, free, len(field)*9/10)
}

func TestSameFieldOnAnyNumberOfRanks(t *testing.T) {
	want := solveOn(t, 1, "")
	for _, ranks := range []int{2, 4, 7} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) { require.Equal(t, want, solveOn(t, ranks, "")) })
	}
}

func TestSameFieldAfterACheckpoint(t *testing.T) {
	checkpoint := filepath.Join(t.TempDir(), "heat.npy")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		s, err := newStrip(world, testWidth, testHeight)
		require.NoError(t, err)
		ctx, signal := context.WithCancel(t.Context())
		defer signal()
		if world.Rank() == 1 {
			signal()
		}
		settled, err := s.solve(ctx, 1e-11, func(int, float64) {})
		require.NoError(t, err)
		require.False(t, settled)
		require.NoError(t, s.save(checkpoint))
	})
	require.Equal(t, solveOn(t, 1, ""), solveOn(t, 4, checkpoint))
}

func TestPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	require.NoError(t, draw(path, []float64{0, 0.5, 1, 1, 0.5, 0}, 3))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	require.NoError(t, err)
	require.Equal(t, "(3,2)", picture.Bounds().Size().String())
	require.Equal(t, picture.At(2, 0), picture.At(0, 1))
	require.NotEqual(t, picture.At(0, 0), picture.At(2, 0))
}
