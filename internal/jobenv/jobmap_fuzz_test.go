package jobenv

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPretendNodes(f *testing.F) {
	f.Add("a:3,b", uint16(7))
	f.Add("a:0,:2,c:99999999999", uint16(0))
	f.Fuzz(func(t *testing.T, text string, rank uint16) {
		list := strings.Split(text, ",")
		if _, err := parsePretendNodes(list); err == nil {
			name := pretendNode(list, int(rank))
			require.NotEmpty(t, name)
			require.Contains(t, text, name)
		}
	})
}
