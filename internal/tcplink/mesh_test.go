package tcplink

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testenv"
	"github.com/starling-mpi/starling/job"
)

func TestMain(m *testing.M) {
	if os.Getenv(agentVariable) != "" {
		runAgent()
		return
	}
	goleak.VerifyTestMain(m)
}

// patience bounds every wait for something that ought to happen.
const patience = time.Minute

// A testRank is the Env and the Sink of one Mesh.
type testRank struct {
	job.Env
	rank, size int
	distant    bool // every other rank is on another host
	secret     [32]byte
	cards      *sync.Map
	engine     *job.Engine
	mesh       *Mesh
	events     chan string

	links  map[int]*Link
	queued map[int][][]byte
}

func newTestRank(rank, size int, cards *sync.Map) *testRank {
	return &testRank{
		rank: rank, size: size, cards: cards, engine: job.NewEngine(job.AmongGoroutines),
		events: make(chan string, 10_000), links: map[int]*Link{}, queued: map[int][][]byte{},
	}
}

func (r *testRank) Rank() int                    { return r.rank }
func (r *testRank) Size() int                    { return r.size }
func (r *testRank) Host(rank int) string         { return fmt.Sprint("host", rank) }
func (r *testRank) SharesLoopback(rank int) bool { return !r.distant || rank == r.rank }
func (r *testRank) Secret() [32]byte             { return r.secret }
func (r *testRank) Engine() *job.Engine          { return r.engine }
func (r *testRank) Put(_ string, value []byte)   { r.cards.Store(r.rank, value) }
func (r *testRank) Notice(text string)           { r.events <- "notice: " + text }
func (r *testRank) Fail(peer int, cause error)   { r.events <- fmt.Sprintf("lost %d: %v", peer, cause) }

func (r *testRank) Get(rank int, _ string) ([]byte, error) {
	if value, ok := r.cards.Load(rank); ok {
		return value.([]byte), nil
	}
	return nil, job.ErrNoKey
}

// Deliver passes over ballast, which is a frame of zeros.
func (r *testRank) Deliver(peer int, frame []byte) {
	if frame[0] != 0 {
		r.events <- fmt.Sprintf("from %d: %s", peer, frame)
	}
}

func (*testRank) Land(int, []byte, int) []byte { return nil }
func (*testRank) Landed(int)                   {}
func (*testRank) Streamed(int)                 {}

func (r *testRank) Writable(peer int) {
	for ; len(r.queued[peer]) > 0; r.queued[peer] = r.queued[peer][1:] {
		room := r.links[peer].Reserve(len(r.queued[peer][0]))
		if room == nil {
			return
		}
		copy(room, r.queued[peer][0])
		r.links[peer].Commit(false)
	}
}

func (r *testRank) send(peer int, frames ...[]byte) {
	r.engine.Lock()
	defer r.engine.Unlock()
	if r.links[peer] == nil {
		r.links[peer] = r.mesh.Connect(peer)
	}
	r.queued[peer] = append(r.queued[peer], frames...)
	r.Writable(peer)
}

var testConfig = Config{Key: "test", MaxFrame: 64 << 10, Timeout: patience}

func (r *testRank) start() {
	r.mesh.Start(r)
	r.engine.Start()
}

func (r *testRank) close() {
	r.engine.Close()
	r.mesh.Close()
}

func (r *testRank) address() netip.AddrPort {
	return netip.AddrPortFrom(loopback, r.mesh.listener.Addr().(*net.TCPAddr).AddrPort().Port())
}

func next(t *testing.T, events <-chan string) string {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		require.FailNow(t, "nothing happened")
		return ""
	}
}

func openJob(t *testing.T, size int, config Config) []*testRank {
	cards, ranks := new(sync.Map), make([]*testRank, size)
	for i := range ranks {
		r := newTestRank(i, size, cards)
		var err error
		r.mesh, err = Open(r, config)
		require.NoError(t, err)
		t.Cleanup(r.close)
		ranks[i] = r
	}
	return ranks
}

func startJob(t *testing.T, size int, config Config) []*testRank {
	ranks := openJob(t, size, config)
	for _, r := range ranks {
		r.start()
	}
	return ranks
}

func TestAllSendFirst(t *testing.T) {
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
						r.send(r.rank^step, []byte("1"), []byte("2")) // both of a pair dial at the same step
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

func visit(t *testing.T, r *testRank) net.Conn {
	conn, err := net.Dial("tcp", r.address().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func requireDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err := io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestStrangersAreDropped(t *testing.T) {
	config := testConfig
	config.Timeout = 3 * time.Second
	t.Parallel()
	ranks := startJob(t, 2, config)
	noise, greeting := make([]byte, 4<<10), newGreeting(1, 0)
	rand.Read(noise)

	visit(t, ranks[0]).Close()
	var strangers []net.Conn
	for _, says := range [][]byte{nil, noise, []byte("Star"), greeting[:], append(greeting[:], noise...)} {
		conn := visit(t, ranks[0])
		_, err := conn.Write(says)
		require.NoError(t, err)
		strangers = append(strangers, conn)
	}
	ranks[1].send(0, []byte("during"))
	require.Equal(t, "from 1: during", next(t, ranks[0].events))
	for _, conn := range strangers {
		requireDropped(t, conn)
	}
	ranks[0].send(1, []byte("after"))
	require.Equal(t, "from 0: after", next(t, ranks[1].events))
	require.Empty(t, ranks[0].events)
}

func TestSilentStrangersMakeRoom(t *testing.T) {
	config := testConfig
	config.Timeout = time.Hour
	ranks := startJob(t, 2, config)
	var strangers []net.Conn
	for range 2 + spareSeats + 30 {
		strangers = append(strangers, visit(t, ranks[0]))
	}
	for _, conn := range strangers[:30] {
		requireDropped(t, conn)
	}
	ranks[1].send(0, []byte("hello"))
	require.Equal(t, "from 1: hello", next(t, ranks[0].events))
}

// impostor listens where rank 1 is said to be.
func impostor(t *testing.T, r *testRank, serve func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	r.cards.Store(1, card{port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}.encode())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			conn.Close()
		}
	}()
}

func TestFailuresToConnectSayWhy(t *testing.T) {
	for says, arrange := range map[string]func(*testing.T, []*testRank){
		"does not listen for TCP": func(_ *testing.T, ranks []*testRank) { ranks[1].cards.Delete(1) },
		"another job":             func(_ *testing.T, ranks []*testRank) { ranks[1].mesh.self.secret[0]++ },
		"hung up":                 func(t *testing.T, ranks []*testRank) { impostor(t, ranks[1], func(net.Conn) {}) },
		"other than Starling": func(t *testing.T, ranks []*testRank) {
			impostor(t, ranks[1], func(conn net.Conn) {
				fmt.Fprint(conn, "220 ready for mail\r\n")
				_, _ = io.Copy(io.Discard, conn)
			})
		},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			ranks := openJob(t, 2, testConfig)
			arrange(t, ranks)
			ranks[0].start()
			ranks[1].start()
			ranks[0].send(1, []byte("hello"))
			require.Regexp(t, "^lost 1: .*"+says, next(t, ranks[0].events))
			require.Empty(t, ranks[1].events)
		})
	}
}

func TestDialerThatWasDroppedDialsAgain(t *testing.T) {
	ranks := openJob(t, 2, testConfig)
	ranks[0].start()
	ranks[0].send(1, []byte("hello"))
	first, err := ranks[1].mesh.listener.Accept()
	require.NoError(t, err)
	first.Close()
	ranks[1].start()
	require.Equal(t, "from 0: hello", next(t, ranks[1].events))
}

func TestPeerThatHangsUpIsLost(t *testing.T) {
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

func TestListensOnLoopbackAloneWithinAHost(t *testing.T) {
	r := openJob(t, 2, testConfig)[0]
	require.Equal(t, loopback, addrOf(r.mesh.listener.Addr()))
	published, err := r.Get(0, "")
	require.NoError(t, err)
	require.Equal(t, card{port: r.address().Port()}.encode(), published)
}
