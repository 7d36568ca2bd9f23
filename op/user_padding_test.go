package op

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// fillStack leaves ones where the next call will have its variables.
//
//go:noinline
func fillStack(i int) byte {
	var frame [2048]byte
	for j := range frame {
		frame[j] = 1
	}
	return frame[i]
}

func TestStalePaddingIsNotTakenForData(t *testing.T) {
	type padded struct {
		Small uint8
		Large int64
	}
	fillStack(0)
	got := dataRuns[padded](9)
	require.Equal(t, []run{{0, 1, 0}, {8, 16, 1}}, got)
}
