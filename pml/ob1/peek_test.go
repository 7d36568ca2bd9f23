package ob1

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// pmltest must let Peek decline, as it does TryRecv. Both members here are this process, whose ring is the loopback.
func TestPeekLeavesAMessageInItsTransport(t *testing.T) {
	link := new(loopback)
	m := aloneOn(t, link)
	receiver, _ := m.NewContext()
	sender, _ := m.NewContext()
	ids := []uint32{receiver.ID(), sender.ID()}
	receiver.Bind(0, []int{0, 0}, ids)
	sender.Bind(1, []int{0, 0}, ids)

	require.True(t, sender.(pml.Peeker).TrySend(datatype.Slice([]byte("task")), 0, 7, 0))
	_, peeked := sender.(pml.Peeker).Peek(0, pml.AnyTag, 1)
	require.Equal(t, pml.Declined, peeked, "another context's message is in the way")
	c := receiver.(pml.Peeker)
	for _, from := range []int{1, pml.AnySource} {
		status, peeked := c.Peek(from, pml.AnyTag, 1)
		require.Equal(t, pml.Found, peeked)
		require.Equal(t, job.Status{Source: 1, Tag: 7, Bytes: 4}, status)
	}
	_, ok := c.TryRecv(datatype.Slice(make([]byte, 4)), 1, 7, 1)
	require.True(t, ok)
	_, peeked = c.Peek(pml.AnySource, pml.AnyTag, 10)
	require.Equal(t, pml.NotYet, peeked)
}
