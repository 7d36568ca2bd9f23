package cpu

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyBypassingIsCopy(t *testing.T) {
	src := random(1000)
	for offset := range LineSize + 1 {
		for _, room := range []int{0, 1, 63, 64, 65, 127, 128, 500} {
			for _, n := range []int{0, 64, 200, 500} {
				got := slices.Repeat([]byte{0xee}, 600)
				want := slices.Clone(got)
				CopyBypassing(got[offset:][:room], src[3:][:n])
				copy(want[offset:][:room], src[3:][:n])
				require.Equal(t, want, got, "%d bytes into %d at %d", n, room, offset)
			}
		}
	}
}
