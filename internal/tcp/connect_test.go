package tcp

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
)

func visit(t *testing.T, r *testRank) net.Conn {
	conn, err := net.Dial("tcp", r.address().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// impostor listens where rank 1 is said to be.
func impostor(t *testing.T, r *testRank, serve func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	r.modex.Store(1, tcpconn.Contact{Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}.Encode())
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
		"another job":             func(_ *testing.T, ranks []*testRank) { ranks[1].mesh.endpoint.Secret[0]++ },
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
