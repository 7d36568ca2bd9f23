package trace

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
)

// records reads as many whole values as there are, as fetchList would receive them.
func records[T any](data []byte) []T {
	var zero T
	list := make([]T, len(data)/int(unsafe.Sizeof(zero)))
	datatype.Slice(list).UnpackAt(data[:len(list)*int(unsafe.Sizeof(zero))], 0)
	return list
}

func FuzzSummary(f *testing.F) {
	f.Add([]byte("Sendrecv"+strings.Repeat("\x00", 24)+strings.Repeat("\x01", 16)), []byte(strings.Repeat("\xff\x00\x7f", 200)), 3)
	f.Fuzz(func(t *testing.T, calls, pairs []byte, dropped int) {
		part := rankTotals{records[callTotal](calls), records[pairTotal](pairs), []int{dropped}}
		s := summary{calls: map[[32]byte]callTotal{}}
		s.add(part)
		s.add(part)
		require.Len(t, s.heaviest, min(2*len(part.pairs), shownPairs))
		for _, p := range part.pairs {
			require.LessOrEqual(t, p.Bytes, s.heaviest[0].Bytes)
		}
		require.Less(t, len(s.String()), 100*(len(part.calls)+shownPairs+4))
	})
}
