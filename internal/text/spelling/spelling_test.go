package spelling

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNearest(t *testing.T) {
	known := []string{"n", "tcp", "vader", "oversubscribe", "port_min_v4", "port_min_v6"}
	for word, want := range map[string]string{
		"tpc": "tcp", "TCP": "tcp", "vadr": "vader", "vaderr": "vader", "oversuscribed": "oversubscribe",
		"port_mn_v6": "port_min_v6", "port_min_v5": "port_min_v4",
		"udp": "", "x": "", "": "", "ovrsuscribed": "", "wadr": "",
	} {
		got, ok := Nearest(word, known)
		require.Equal(t, want, got, word)
		require.Equal(t, want != "", ok, word)
	}
}

func slowDistance(a, b []rune) int {
	switch {
	case len(a) == 0 || len(b) == 0:
		return len(a) + len(b)
	case a[0] == b[0]:
		return slowDistance(a[1:], b[1:])
	}
	d := min(slowDistance(a[1:], b), slowDistance(a, b[1:]), slowDistance(a[1:], b[1:]))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		d = min(d, slowDistance(a[2:], b[2:]))
	}
	return d + 1
}

func TestDistanceMatchesItsDefinition(t *testing.T) {
	word := rapid.SliceOfN(rapid.Int32Range('a', 'c'), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		a, b := word.Draw(t, "a"), word.Draw(t, "b")
		require.Equal(t, slowDistance(a, b), distance(a, b))
	})
}
