package bootstrap

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzContact(f *testing.F) {
	f.Add([]byte("greeting password 0a1b tcp 10.0.0.1:4000 [fd00::1]:4000"))
	f.Add([]byte("greeting password"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := decodeContact(data); err == nil {
			again, err := decodeContact(d.encode())
			require.NoError(t, err)
			require.Equal(t, d, again)
			require.NotEmpty(t, d.addresses)
		}
	})
}
