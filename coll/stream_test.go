package coll_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll/internal/stream"
)

func spans(p stream.Parts) (all []stream.Span) {
	for i := range p.Count {
		all = append(all, p.At(i))
	}
	return all
}

func TestLastSegmentIsShort(t *testing.T) {
	require.Equal(t, []stream.Span{{0, 8}, {8, 16}, {16, 20}}, spans(stream.Segments(20, 10, 4)))
	require.Equal(t, []stream.Span{{0, 8}, {8, 16}, {16, 16}}, spans(stream.Segments(16, 1, 8)))
	require.Equal(t, []stream.Span{{0, 20}}, spans(stream.Segments(20, 0, 4)))
	require.Equal(t, []stream.Span{{0, 0}}, spans(stream.Segments(0, 10, 4)))
}

func TestSharesHoldWholeUnits(t *testing.T) {
	require.Equal(t, []stream.Span{{0, 8}, {8, 16}, {16, 20}, {20, 20}}, spans(stream.Divide(20, 4, 4)))
}
