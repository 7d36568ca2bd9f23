package mpigob

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecode(f *testing.F) {
	type value struct {
		Name  string
		Parts []int
	}
	whole, err := encode(value{"a", []int{1, 2}})
	require.NoError(f, err)
	repaired, err := encode(value{"a", []int{}})
	require.NoError(f, err)
	for _, seed := range [][]byte{whole, repaired, whole[:len(whole)-2], {markNil}, {}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := decode[value](data, 7)
		if err != nil {
			require.ErrorContains(t, err, "rank 7")
			require.Zero(t, v)
		}
		require.LessOrEqual(t, len(v.Name)+len(v.Parts), len(data))
	})
}
