package tcpconn

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait for something that ought to happen.
const patience = time.Minute

type testRank struct {
	*Endpoint
	listener    net.Listener
	established chan Conn
}

func newRank(rank, size int) *testRank {
	r := &testRank{established: make(chan Conn, size)}
	r.Endpoint = &Endpoint{
		Peers: World(rank, size), Timeout: patience, Secret: [32]byte([]byte("thirty-two bytes of a job's key.")), Purpose: "test",
		Established: func(c Conn) { r.established <- c },
	}
	return r
}

// listening returns ranks 0 and 1 of a job, of which the first listens.
func listening(t *testing.T, timeout time.Duration, withKeys bool) (listener, dialer *testRank) {
	t.Parallel()
	listener, dialer = newRank(0, 2), newRank(1, 2)
	if withKeys {
		listener.Key, dialer.Key = NewKey(), NewKey()
	}
	listener.Timeout = timeout
	listener.PeerKey = func(context.Context, int) ([]byte, error) { return dialer.Key.Public(), nil }
	var err error
	listener.listener, _, err = listener.Listen(PortRange{})
	require.NoError(t, err)
	t.Cleanup(func() { listener.listener.Close() })
	return listener, dialer
}

func (r *testRank) accept() { go func() { _ = r.Accept(r.listener) }() }

func (r *testRank) callee() Callee {
	return Callee{Key: r.Key.Public(), Targets: []net.Addr{r.listener.Addr()}}
}

func (r *testRank) visit(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", r.listener.Addr().String())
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

func requireCarries(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := io.WriteString(from, "hello")
	require.NoError(t, err)
	heard := make([]byte, 5)
	_, err = io.ReadFull(to, heard)
	require.NoError(t, err)
	require.Equal(t, "hello", string(heard))
}

// connect returns both ends of the connection that the ranks keep.
func connect(t *testing.T, listener, dialer *testRank, callee Callee) (accepted, dialled net.Conn) {
	require.NoError(t, dialer.Dial(t.Context(), callee))
	accepted, dialled = (<-listener.established).Stream(), (<-dialer.established).Stream()
	t.Cleanup(func() { accepted.Close(); dialled.Close() })
	requireCarries(t, dialled, accepted)
	return accepted, dialled
}

func TestStrangersAreDropped(t *testing.T) {
	listener, dialer := listening(t, 3*time.Second, false)
	listener.accept()
	noise, greeting := make([]byte, 4<<10), newGreeting(1, 0)
	rand.Read(noise)

	listener.visit(t).Close()
	var strangers []net.Conn
	for _, says := range [][]byte{nil, noise, []byte("Star"), greeting[:], append(greeting[:], noise...)} {
		conn := listener.visit(t)
		_, err := conn.Write(says)
		require.NoError(t, err)
		strangers = append(strangers, conn)
	}
	accepted, dialled := connect(t, listener, dialer, listener.callee())
	for _, conn := range strangers {
		requireDropped(t, conn)
	}
	requireCarries(t, accepted, dialled)
	require.Empty(t, listener.established)
}

func TestSilentStrangersMakeRoom(t *testing.T) {
	listener, dialer := listening(t, time.Hour, false)
	listener.accept()
	var strangers []net.Conn
	for range 2 + spareHandshakes + 30 {
		strangers = append(strangers, listener.visit(t))
	}
	for _, conn := range strangers[:30] {
		requireDropped(t, conn)
	}
	connect(t, listener, dialer, listener.callee())
}

func TestDialerPassesOverAnotherJob(t *testing.T) {
	listener, dialer := listening(t, patience, false)
	other := newRank(0, 2)
	other.Secret[0]++
	var err error
	other.listener, _, err = other.Listen(PortRange{})
	require.NoError(t, err)
	defer other.listener.Close()
	listener.accept()
	other.accept()

	callee := other.callee()
	require.EqualError(t, dialer.Dial(t.Context(), callee), fmt.Sprintf("tried %v (%v)", other.listener.Addr(), errOtherJob))
	callee.Targets = append(callee.Targets, listener.listener.Addr())
	connect(t, listener, dialer, callee)
}

// added is the table of a process that was added to another job's. Each calls itself 0, and the other 1.
type added struct{ first bool }

func (added) Rank() int           { return 0 }
func (added) Processes() int      { return 2 }
func (added) NumberAt(int) int    { return 1 }
func (a added) Precedes(int) bool { return a.first }

func TestProcessesThatNumberEachOtherDifferently(t *testing.T) {
	listener, dialer := listening(t, patience, false)
	listener.Peers, dialer.Peers = added{first: false}, added{first: true}
	listener.accept()
	callee := listener.callee()
	callee.Peer = 1
	connect(t, listener, dialer, callee)
}

// A peer that was stopped finds a connection on each of its addresses, and answers them in any order.
func TestDiscardedConnectionDoesNotEndTheKeptOne(t *testing.T) {
	lower, higher := listening(t, patience, false)
	go func() { _ = higher.Dial(t.Context(), Callee{Targets: slices.Repeat(lower.callee().Targets, 2)}) }()
	answer := func() net.Conn {
		conn, err := lower.listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, proof, err := lower.acceptHandshake(t.Context(), conn)
		require.NoError(t, err)
		_, err = conn.Write(proof)
		require.NoError(t, err)
		return conn
	}
	kept, discarded := answer(), answer()
	fmt.Fprintf(discarded, "%c", discard)
	requireDropped(t, discarded)
	require.NoError(t, kept.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	_, err := kept.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	fmt.Fprintf(kept, "%c", keep)
	dialled := (<-higher.established).Stream()
	defer dialled.Close()
	requireCarries(t, kept, dialled)
}

// The launcher carries the secret and the public keys, so someone who reads its traffic has those.
func TestSecretAloneAdmitsNobodyWhereThereAreKeys(t *testing.T) {
	listener, dialer := listening(t, patience, true)
	dropped := make(chan error, 100)
	listener.Peers, listener.Dropped = World(0, 3), func(_ net.Addr, why error) { dropped <- why }
	listener.accept()
	for claimed := 1; claimed <= 2; claimed++ {
		reader, conn := newRank(claimed, 3), listener.visit(t)
		o, err := reader.greet(conn, 0)
		require.NoError(t, err)
		_, err = conn.Write(reader.proof(dialerRole, o))
		require.NoError(t, err)
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		requireDropped(t, conn)
		require.Error(t, <-dropped)

		reader.Key, conn = NewKey(), listener.visit(t)
		_, err = reader.dialHandshake(conn, 0, listener.Key.Public())
		require.ErrorContains(t, err, "bad certificate")
		requireDropped(t, conn)
		require.ErrorIs(t, <-dropped, errOtherJob)
	}
	_, err := dialer.dialHandshake(listener.visit(t), 0, NewKey().Public())
	require.ErrorIs(t, err, errOtherJob)
	connect(t, listener, dialer, listener.callee())
}

func TestSlowHandshakesGetMoreTime(t *testing.T) {
	testenv.NeedTime(t, "waits for seconds")
	listener, dialer := listening(t, 3*time.Second, true)
	listener.accept()
	greet := func() (*Conn, opening) {
		conn := listener.visit(t)
		o, err := dialer.greet(conn, 0)
		require.NoError(t, err)
		return &Conn{Socket: conn}, o
	}
	stalled, _ := greet()
	slow, o := greet()
	time.Sleep(listener.Timeout / 3) // That is longer than a stranger may be silent.
	require.NoError(t, dialer.secure(slow, tls.Client, listener.Key.Public(), o))
	_, err := io.ReadFull(slow.TLS, make([]byte, 1))
	require.NoError(t, err)
	(<-listener.established).Socket.Close()

	requireDropped(t, stalled.Socket)
	require.EqualValues(t, 1, listener.lateHandshakes.Load())
}
