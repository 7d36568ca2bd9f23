package p2p

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

// The sizes of one message of each protocol, on any fabric.
const (
	small = 40
	large = 1 << 20
)

// payload returns n bytes that depend on the seed, with a period that is no power of two.
func payload(seed, n int) []byte {
	b := make([]byte, n)
	const period = 251
	for i := range min(n, period) {
		b[i] = byte((i + seed) % period)
	}
	for filled := period; filled < n; filled *= 2 {
		copy(b[filled:], b[:filled])
	}
	return b
}

func requirePayload(t *testing.T, seed, n int, got []byte) {
	t.Helper()
	if want := payload(seed, n); !bytes.Equal(want, got) {
		require.Len(t, got, n)
		for i := range want {
			require.Equal(t, want[i], got[i], "byte %d of %d", i, n)
		}
	}
}

func send(t *testing.T, c *mpi.Comm, seed, n, to, tag int) {
	t.Helper()
	require.NoError(t, c.Send(mpi.Slice(payload(seed, n)), to, tag))
}

// expect receives a payload into a buffer with room to spare, which must stay untouched.
func expect(t *testing.T, c *mpi.Comm, seed, n, from, tag int) mpi.Status {
	t.Helper()
	const spare = 16
	got := bytes.Repeat([]byte{0xff}, n+spare)
	status, err := c.Recv(mpi.Slice(got), from, tag)
	require.NoError(t, err)
	require.Equal(t, n, status.Bytes)
	requirePayload(t, seed, n, got[:n])
	require.Equal(t, bytes.Repeat([]byte{0xff}, spare), got[n:])
	return status
}

// meet returns on ranks 0 and 1 when both have called it, and all that each sent before has arrived.
func meet(t *testing.T, c *mpi.Comm) {
	t.Helper()
	tag := c.MaxTag()
	_, err := c.Sendrecv(mpi.Buffer{}, 1-c.Rank(), tag, mpi.Buffer{}, 1-c.Rank(), tag)
	require.NoError(t, err)
}
