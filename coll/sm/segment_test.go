package sm

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

func TestAPostOfFourNumbersIsPublishedInOneLine(t *testing.T) {
	var c cell
	require.EqualValues(t, cpu.LineSize, unsafe.Offsetof(c.inline)+4*8)
	require.EqualValues(t, (depth+3)*linePair, unsafe.Sizeof(header{}))
}

func TestStepsKeepTheirOrderWhenCallsWrapAround(t *testing.T) {
	s, cells := (math.MaxUint32-5)*oneCall, map[int]bool{}
	for range depth {
		require.True(t, s.before(s+1) && (s+1).before(s.nextCall()) && !s.nextCall().before(s))
		cells[s.cell()] = true
		s = (s + 3).nextCall()
	}
	require.Len(t, cells, depth, "calls take the cells in turn, so none goes stale")
}
