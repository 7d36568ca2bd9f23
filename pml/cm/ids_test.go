package cm

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mtl"
)

func TestIDsOutlastSixteenBitsAndSkipThoseInUse(t *testing.T) {
	m := &module{contexts: map[uint32]*context{}, limits: mtl.Limits{Contexts: 1 << 16}}
	take := func() uint32 {
		c, err := m.NewContext()
		require.NoError(t, err)
		return c.ID()
	}
	require.Equal(t, []uint32{0, 1, 2}, []uint32{take(), take(), take()})
	m.contexts[1].posted++
	m.contexts[1].Free()
	m.contexts[2].Free()

	m.nextID = math.MaxUint16
	require.Equal(t, []uint32{math.MaxUint16, math.MaxUint16 + 1}, []uint32{take(), take()})
	m.nextID = math.MaxUint32 - 1
	require.Equal(t, []uint32{math.MaxUint32 - 1, 2}, []uint32{take(), take()})
}
