package trace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSummaryKeepsOnlyTheHeaviestPairs(t *testing.T) {
	s := summary{calls: map[string]callTotal{}}
	for rank := range 101 {
		const totals = `{"Calls":{"Send":{"Count":2,"Time":1000}},"Sent":{"0":{"From":%d,"Messages":2,"Bytes":%d}},"Dropped":1}`
		s.add(fmt.Appendf(nil, totals, rank, rank*37%101)) // Rank 30 sends the most.
	}
	s.add([]byte(`{"Calls":`))
	require.Len(t, s.heaviest, shownPairs)
	require.Regexp(t, `(?s)lacks the last 101 calls.* Send +202 +0.000101\n.* bytes\n  30 to 0 +2 +100\n.* 85\n  and 85 more pairs\n$`, s.String())
	require.Equal(t, shownPairs+5, strings.Count(s.String(), "\n"))
}
