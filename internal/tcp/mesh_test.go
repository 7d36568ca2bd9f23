package tcp

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(agentVariable) != "" {
		runAgent()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestAllSendFirst(t *testing.T) {
	t.Parallel()
	runs := 10
	if testenv.Long() {
		runs = 200
	}
	for run := range runs {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			ranks := startJob(t, 8, testConfig)
			var senders sync.WaitGroup
			for _, r := range ranks {
				senders.Go(func() {
					for step := 1; step < 8; step++ {
						r.send(r.rank^step, []byte("1"), []byte("2")) // Both of a pair dial at the same step.
					}
				})
			}
			senders.Wait()
			for _, r := range ranks {
				got, want := map[int]string{}, map[int]string{}
				for step := 1; step < 8; step++ {
					want[r.rank^step] = "12"
				}
				for range 2 * len(want) {
					var peer int
					var text string
					event := next(t, r.events)
					_, err := fmt.Sscanf(event, "from %d: %s", &peer, &text)
					require.NoError(t, err, event)
					got[peer] += text
				}
				require.Equal(t, want, got)
			}
			for _, r := range ranks {
				require.Empty(t, r.events)
				r.engine.Close()
				require.Len(t, r.mesh.source.sockets, 7)
			}
		})
	}
}

func TestIdleLinksHoldNoBuffers(t *testing.T) {
	t.Parallel()
	ranks := startJob(t, 20, testConfig)
	for _, r := range ranks[1:] {
		ranks[0].send(r.rank, []byte("ping"))
		require.Equal(t, "from 0: ping", next(t, r.events))
		r.send(0, []byte("pong"))
		require.Contains(t, next(t, ranks[0].events), "pong")
	}
	ranks[0].engine.Close()
	s := &ranks[0].mesh.source
	require.LessOrEqual(t, len(s.buffers.spare), 2)
	for _, l := range s.links {
		require.Nil(t, l.out)
		require.Nil(t, l.inbox.buffer)
	}
}

func TestFirstFrameLeavesAtOnceAndTheRestTogether(t *testing.T) {
	ranks := startJob(t, 2, testConfig)
	sender, receiver := ranks[0], ranks[1]
	sender.send(1, []byte("hello"))
	next(t, receiver.events)

	sender.engine.Lock()
	defer sender.engine.Unlock()
	sender.engine.Poll()
	link := sender.links[1]
	for _, text := range []string{"a", "b", "c"} {
		copy(link.Reserve(1), text)
		link.Commit(true)
	}
	require.Equal(t, "from 0: a", next(t, receiver.events))
	require.Equal(t, "\x01\x00\x00\x00b\x01\x00\x00\x00c", string(link.out))
	sender.engine.Poll()
	require.Equal(t, "from 0: b", next(t, receiver.events))
	require.Equal(t, "from 0: c", next(t, receiver.events))
}

func TestPeerThatHangsUpIsLost(t *testing.T) {
	t.Parallel()
	for name, ballast := range map[string]int{"idle": 0, "full": 1000} {
		t.Run(name, func(t *testing.T) {
			ranks := startJob(t, 2, testConfig)
			ranks[0].send(1, []byte("hello"))
			next(t, ranks[1].events)
			ranks[1].engine.Close()
			ranks[0].send(1, ballastOf(ballast)...)
			ranks[1].mesh.Close()
			require.Regexp(t, "^lost 1: TCP connection with 127.0.0.1:", next(t, ranks[0].events))
			ranks[0].send(1, []byte("into the void"))
			ranks[0].engine.Close()
			require.Empty(t, ranks[0].events)
		})
	}
}

func ballastOf(count int) (frames [][]byte) {
	zeros := bytes.Repeat([]byte{0}, testConfig.MaxFrame)
	for range count {
		frames = append(frames, zeros)
	}
	return frames
}

// Events are how the hang report knows that bytes move.
func TestLivenessCheckIsNoEvent(t *testing.T) {
	r := startJob(t, 2, testConfig)[0]
	r.engine.Lock()
	defer r.engine.Unlock()
	r.checkNow()
	require.Zero(t, r.mesh.source.Poll())
	require.Empty(t, r.mesh.source.callbacks)
}

func TestListensOnLoopbackAloneWithinAHost(t *testing.T) {
	r := openJob(t, 2, testConfig)[0]
	require.Equal(t, tcpconn.Loopback, tcpconn.IP(r.mesh.listener.Addr()))
	published, err := r.Get(0, "")
	require.NoError(t, err)
	require.Equal(t, tcpconn.Contact{Port: r.address().Port()}.Encode(), published)
}

// pollUntil is a waiter's loop, which gives the engine's own goroutine no turn.
func (r *testRank) pollUntil(t *testing.T, want string) {
	for start := time.Now(); len(r.events) == 0; r.engine.Poll() {
		require.Less(t, time.Since(start), patience)
	}
	require.Equal(t, want, <-r.events)
}

func (r *testRank) keepBusy(t *testing.T, to *testRank) {
	for range readsUntilBusy {
		r.send(to.rank, []byte("again"))
		to.pollUntil(t, fmt.Sprintf("from %d: again", r.rank))
	}
}

func TestBusySocketIsWatchedAgain(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(*testing.T, []*testRank){
		"for sleep": func(_ *testing.T, ranks []*testRank) { ranks[0].mesh.source.Arm() },
		"when others have become busy": func(t *testing.T, ranks []*testRank) {
			for _, other := range ranks[2:] {
				other.keepBusy(t, ranks[0])
			}
		},
		"when it is full": func(_ *testing.T, ranks []*testRank) {
			ranks[1].engine.Lock()
			defer ranks[1].engine.Unlock()
			ranks[0].links[1], ranks[0].queued[1] = ranks[0].mesh.Connect(1), ballastOf(1000)
			ranks[0].Writable(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startJob(t, 2+maxBusy, testConfig)
			r, s := ranks[0], &ranks[0].mesh.source
			r.engine.Lock()
			defer r.engine.Unlock()
			ranks[1].keepBusy(t, r)
			require.Equal(t, []*Link{s.links[1]}, s.busy)
			then(t, ranks)

			ranks[1].send(0, []byte("last"))
			for n := 0; n < 1; {
				var err error
				if n, err = unix.Poll([]unix.PollFd{{Fd: int32(s.poller.FD()), Events: unix.POLLIN}}, int(patience.Milliseconds())); err == nil {
					require.Equal(t, 1, n, "a sleeping engine would not wake")
				}
			}
			r.pollUntil(t, "from 1: last")
		})
	}
}

func TestBufferSizesReachBothEnds(t *testing.T) {
	config := testConfig
	config.SendBuffer, config.ReceiveBuffer = 40_000, 50_000
	ranks := startJob(t, 2, config)
	ranks[0].send(1, []byte("hello"))
	next(t, ranks[1].events)
	for _, r := range ranks {
		r.engine.Close()
		for option, asked := range map[int]int{unix.SO_SNDBUF: config.SendBuffer, unix.SO_RCVBUF: config.ReceiveBuffer} {
			got, err := unix.GetsockoptInt(r.mesh.source.links[1-r.rank].fd, unix.SOL_SOCKET, option)
			require.NoError(t, err)
			require.InDelta(t, asked, got, float64(asked)) // Linux doubles it.
		}
	}
}
