package tcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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
	t.Parallel()
	config := testConfig
	config.Timeout = time.Hour
	ranks := startJob(t, 2, config)
	var strangers []net.Conn
	for range 2 + spareHandshakes + 30 {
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
	r.modex.Store(1, modexEntry{port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}.encode())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			conn.Close()
		}
	}()
}

func TestFailuresToConnectSayWhy(t *testing.T) {
	t.Parallel()
	for says, arrange := range map[string]func(*testing.T, []*testRank){
		"does not listen for TCP": func(_ *testing.T, ranks []*testRank) { ranks[1].modex.Delete(1) },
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

// A peer that was stopped finds a connection on each of its addresses, and answers them in any order.
func TestDiscardedConnectionDoesNotEndTheKeptOne(t *testing.T) {
	t.Parallel()
	ranks := openJob(t, 2, testConfig)
	lower, higher := ranks[0].mesh, ranks[1].mesh
	ranks[1].start()
	ctx, cancel := context.WithCancel(t.Context())
	higher.peerTable.onConnected(0, cancel)
	targets := slices.Repeat([]netip.AddrPort{ranks[0].address()}, 1000) // There are so many that head starts are short.
	go func() {
		defer cancel()
		_ = (&dialing{Mesh: higher, peer: 0}).tryAll(ctx, targets)
	}()

	answer := func() net.Conn {
		conn, err := lower.listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, proof, err := lower.self.acceptHandshake(conn)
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
	fmt.Fprintf(kept, "%c\x02\x00\x00\x00hi", keep)
	require.Equal(t, "from 0: hi", next(t, ranks[1].events))
}
