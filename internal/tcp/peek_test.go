package tcp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatPeekLeavesIsDeliveredBeforeTheLoss(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{encryptNever, encryptAlways} {
		ranks := startJob(t, 2, encrypting(mode))
		ranks[0].send(1, []byte("hello"))
		r := ranks[1]
		next(t, r.events)

		r.engine.Lock()
		defer r.engine.Unlock()
		link := r.mesh.Connect(0)
		ranks[0].send(1, []byte("a"), []byte("b"), []byte("c"))
		ranks[0].close()
		for i, want := range []string{"a", "b"} {
			for start := time.Now(); link.Peek(1+i) == nil; {
				require.Less(t, time.Since(start), patience)
			}
			require.Equal(t, want, string(link.Peek(1)))
			if i == 0 {
				link.Consume()
			}
		}
		_, idle := r.mesh.source.Arm()
		require.False(t, idle, "the engine would sleep on frames that have left the socket")
		r.pollUntil(t, "from 0: b")
		r.pollUntil(t, "from 0: c")
		for start := time.Now(); len(r.events) == 0; r.engine.Poll() {
			require.Nil(t, link.Peek(2))
			require.Less(t, time.Since(start), patience)
		}
		require.Regexp(t, "^lost 0: ", <-r.events)
	}
}

// TLS answers a bad record with an alert, which a send before the next poll must not take for its own bytes.
func TestASendMayFollowAPeekAtChangedData(t *testing.T) {
	t.Parallel()
	y, ranks := relayedPair(t, encrypting(encryptAlways))
	r := ranks[1]
	r.send(0, []byte("longer than the next"))
	next(t, ranks[0].events)
	record := y.hold(t, func() { ranks[0].send(1, []byte("pay")) })
	record[tlsHeaderSize] ^= 1

	r.engine.Lock()
	defer r.engine.Unlock()
	y.release(t, record, len(record))
	link := r.links[0]
	for start := time.Now(); link.readErr == nil; {
		require.Nil(t, link.Peek(2))
		require.Less(t, time.Since(start), patience)
	}
	copy(link.Reserve(1), "a")
	link.Commit(false)
	r.engine.Poll()
	require.Regexp(t, "^lost 0: .*data was changed on its way", next(t, r.events))
}
