package stream

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func spans(p Parts) (all []Span) {
	for i := range p.Count {
		all = append(all, p.At(i))
	}
	return all
}

func TestLastSegmentIsShort(t *testing.T) {
	require.Equal(t, []Span{{0, 8}, {8, 16}, {16, 20}}, spans(Segments(20, 10, 4)))
	require.Equal(t, []Span{{0, 8}, {8, 16}, {16, 16}}, spans(Segments(16, 1, 8)))
	require.Equal(t, []Span{{0, 20}}, spans(Segments(20, 0, 4)))
	require.Equal(t, []Span{{0, 0}}, spans(Segments(0, 10, 4)))
}

func TestSharesHoldWholeUnits(t *testing.T) {
	require.Equal(t, []Span{{0, 8}, {8, 16}, {16, 20}, {20, 20}}, spans(Divide(20, 4, 4)))
}
