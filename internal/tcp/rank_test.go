package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/job"
)

// patience bounds every wait for something that ought to happen.
const patience = time.Minute

// A testRank is the Env and the Sink of one Mesh.
type testRank struct {
	job.Env
	rank, size int
	distant    bool // Every other rank is on another host.
	secret     [32]byte
	modex      *sync.Map
	engine     *job.Driver
	mesh       *Mesh
	events     chan string

	links  map[int]*Link
	queued map[int][][]byte
}

func newTestRank(rank, size int, modex *sync.Map) *testRank {
	return &testRank{
		rank: rank, size: size, modex: modex, engine: job.NewDriver(job.AmongGoroutines),
		events: make(chan string, 10_000), links: map[int]*Link{}, queued: map[int][][]byte{},
	}
}

func (r *testRank) Rank() int                    { return r.rank }
func (r *testRank) Size() int                    { return r.size }
func (r *testRank) Processes() int               { return r.size }
func (r *testRank) NumberAt(int) int             { return r.rank }
func (r *testRank) Precedes(peer int) bool       { return r.rank < peer }
func (r *testRank) Host(rank int) string         { return fmt.Sprint("host", rank) }
func (r *testRank) SharesLoopback(rank int) bool { return !r.distant || rank == r.rank }
func (r *testRank) Secret() [32]byte             { return r.secret }
func (r *testRank) Engine() *job.Engine          { return &r.engine.Engine }
func (r *testRank) Put(_ string, value []byte)   { r.modex.Store(r.rank, value) }
func (r *testRank) Notice(text string)           { r.events <- "notice: " + text }
func (r *testRank) Fail(peer int, cause error)   { r.events <- fmt.Sprintf("lost %d: %v", peer, cause) }

func (r *testRank) Get(rank int, _ string) ([]byte, error) {
	if value, ok := r.modex.Load(rank); ok {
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
	return netip.AddrPortFrom(tcpconn.Loopback, r.mesh.listener.Addr().(*net.TCPAddr).AddrPort().Port())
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
	modex, ranks := new(sync.Map), make([]*testRank, size)
	for i := range ranks {
		r := newTestRank(i, size, modex)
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
