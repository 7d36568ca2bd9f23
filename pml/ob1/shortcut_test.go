package ob1

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
)

// A loopback is a transport from a rank to itself, whose frames come out only through Peek.
type loopback struct {
	drain
	frames [][]byte
}

func (l *loopback) Connect(int) (btl.Endpoint, btl.Limits, bool) {
	return l, btl.Limits{MaxFrame: btl.MinFrame, Eager: 8}, true
}

func (l *loopback) Reserve(n int) []byte {
	l.frames = append(l.frames, make([]byte, n))
	return l.frames[len(l.frames)-1]
}

func (l *loopback) Peek(int) []byte {
	if len(l.frames) == 0 {
		return nil
	}
	return l.frames[0]
}

func (l *loopback) Consume() { l.frames = l.frames[1:] }

// pmltest must let TryRecv decline, since it cannot know whether the transport is a Peeker.
func TestShortMessagesNeedNoRequestAndNoPoll(t *testing.T) {
	link := new(loopback)
	m := aloneOn(t, link)
	newContext := func() *context {
		c, _ := m.NewContext()
		c.Bind(0, []int{0}, []uint32{c.ID()})
		return c.(*context)
	}
	c, other := newContext(), newContext()

	require.False(t, c.TrySend(datatype.Slice(make([]byte, 9)), 0, 1, 0), "above the eager limit")
	require.Empty(t, link.frames)
	for _, text := range []string{"first", "second"} {
		require.True(t, c.TrySend(datatype.Slice([]byte(text)), 0, 1, 0))
	}
	room := make([]byte, 8)
	_, ok := other.TryRecv(datatype.Slice(room), 0, 1, 1)
	require.False(t, ok, "another context's message")
	m.Deliver(0, link.Peek(1)) // This makes the first one unexpected.
	link.Consume()
	_, ok = c.TryRecv(datatype.Slice(room[:4]), 0, 1, 1)
	require.False(t, ok, "too little room")
	for _, text := range []string{"first", "second"} {
		n, ok := c.TryRecv(datatype.Slice(room), 0, 1, 1)
		require.True(t, ok)
		require.Equal(t, text, string(room[:n]))
	}
	require.Empty(t, link.frames)
}
