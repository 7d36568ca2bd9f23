//go:build linux && !race

package tcp

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *testRank) lend(peer int, body []byte) {
	r.engine.Lock()
	defer r.engine.Unlock()
	r.links[peer].Reserve(1)[0] = 'h'
	r.links[peer].Lend(body)
}

func randomBody(seed byte, n int) []byte {
	body := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(body)
	return body
}

// connectAll leaves each rank with a link to every other, and no events.
func connectAll(t *testing.T, size int, config Config) []*testRank {
	ranks := startJob(t, size, config)
	for _, from := range ranks {
		for _, to := range ranks {
			if from != to {
				from.send(to.rank, []byte("hello"))
				next(t, to.events)
			}
		}
	}
	return ranks
}

func TestALentBodyComesBackOnceItIsRead(t *testing.T) {
	t.Parallel()
	ranks := connectAll(t, 2, testConfig)
	body := randomBody(1, 100_001)
	ranks[1].engine.Lock()
	ranks[0].lend(1, body)
	ranks[0].engine.Lock()
	for range 100 {
		ranks[0].engine.Poll()
	}
	ranks[0].engine.Unlock()
	early := len(ranks[0].events)
	ranks[1].engine.Unlock()

	require.Zero(t, early)
	require.Equal(t, "streamed to 1", next(t, ranks[0].events))
	require.Equal(t, "landed from 0", next(t, ranks[1].events))
	require.True(t, bytes.Equal(body, ranks[1].landing[0]))
}

// Small buffers fill each socket while the pipe holds its bytes, and make receipts wait for bodies.
func TestAllLendToAllAtOnce(t *testing.T) {
	t.Parallel()
	config := testConfig
	config.SendBuffer = 100_000
	ranks := connectAll(t, 3, config)
	for _, size := range []int{1, 100_000, pipeSize - 1, pipeSize, 3<<20 + 5} {
		for _, r := range ranks {
			for peer := range r.links {
				r.lend(peer, randomBody(byte(3*r.rank+peer), size))
			}
		}
		for _, r := range ranks {
			var want, got []string
			for peer := range r.links {
				want = append(want, fmt.Sprint("streamed to ", peer), fmt.Sprint("landed from ", peer))
				got = append(got, next(t, r.events), next(t, r.events))
			}
			require.ElementsMatch(t, want, got)
			for peer, body := range r.landing {
				require.True(t, bytes.Equal(randomBody(byte(3*peer+r.rank), size), body), "%d bytes from %d", size, peer)
			}
		}
	}
}

func TestABodyThatIsTakenBackNeverLands(t *testing.T) {
	t.Parallel()
	config := testConfig
	config.SendBuffer, config.ReceiveBuffer = 1<<20, 1<<20 // The kernel takes the whole body at once.
	ranks := connectAll(t, 2, config)
	body := randomBody(1, 100_000)
	ranks[1].engine.Lock()
	ranks[0].lend(1, body)
	ranks[0].engine.Close()
	clear(body)
	ranks[1].engine.Unlock()
	require.Regexp(t, "^lost 0: .*"+errBrokenSeal.Error(), next(t, ranks[1].events))
}
