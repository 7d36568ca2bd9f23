package frame

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWireForm(t *testing.T) {
	f := Text(Failed, -1, 258, "hi")
	wire := f.Append(nil)
	require.Equal(t, "\x06\xff\xff\xff\xff\x02\x01\x00\x00\x02\x00\x00\x00hi", string(wire))
	got, err := Read(bytes.NewReader(wire))
	require.NoError(t, err)
	require.Equal(t, f, got)
	for cut := 1; cut < len(wire); cut++ {
		_, err = Read(bytes.NewReader(wire[:cut]))
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	_, err = Read(bytes.NewReader([]byte("Welcome to the cluster")))
	require.ErrorContains(t, err, "does not start a message")
}

func FuzzRead(f *testing.F) {
	f.Add(Text(Abort, 3, 7, "why").Append(nil))
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if got, err := Read(bytes.NewReader(wire)); err == nil {
			require.True(t, bytes.HasPrefix(wire, got.Append(nil)))
		}
	})
}
