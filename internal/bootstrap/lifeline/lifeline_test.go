package lifeline

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachRankConnectsToItsNeighbours(t *testing.T) {
	for _, size := range []int{2, 5} {
		var ranks sync.WaitGroup
		for rank, conn := range inprocess.Conns(size) {
			ranks.Go(func() {
				previous, next, err := connect(t.Context(), conn, nil)
				if !assert.NoError(t, err) {
					return
				}
				defer previous.Close()
				fmt.Fprint(next, rank)
				next.Close()
				heard, _ := io.ReadAll(previous)
				assert.Equal(t, fmt.Sprint((rank+size-1)%size), string(heard))
			})
		}
		ranks.Wait()
	}
}

// elsewhere is a rank that is alone on its host.
type elsewhere struct{ bootstrap.Conn }

func (e elsewhere) Network() string { return fmt.Sprint("network ", e.Rank()) }

func TestInterfacesAreChosenByPattern(t *testing.T) {
	params := fixture.Params(t, "oob_tcp_if_exclude=*")
	var ranks sync.WaitGroup
	defer ranks.Wait()
	for _, conn := range inprocess.Conns(2) {
		ranks.Go(func() {
			_, _, err := connect(t.Context(), elsewhere{conn}, params)
			assert.ErrorContains(t, err, "no address for other hosts that oob_tcp_if_include and oob_tcp_if_exclude allow")
		})
	}
}

// The launcher carries the secret, so someone who reads its traffic has that.
func TestOnlyItsKeyAdmitsANeighbourOnAnotherHost(t *testing.T) {
	ranks, secret := inprocess.Conns(2), [32]byte{1}
	keys := []*tcpconn.Key{tcpconn.NewKey(), tcpconn.NewKey()}
	lifelineTo := func(rank int) *lifeline {
		return &lifeline{rank: rank, contact: tcpconn.Contact{Key: keys[rank].Public()}, established: make(chan net.Conn, 1)}
	}
	previous, next := lifelineTo(0), lifelineTo(1)
	inbound := previous.endpoint(ranks[1], secret, keys[1], time.Minute)
	listener, _, err := inbound.Listen(tcpconn.PortRange{})
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = inbound.Accept(listener) }()

	callee := tcpconn.Callee{Peer: 1, Key: next.contact.Key, Targets: []net.Addr{listener.Addr()}}
	require.ErrorContains(t, next.endpoint(ranks[0], secret, tcpconn.NewKey(), time.Minute).Dial(t.Context(), callee), "bad certificate")
	require.NoError(t, next.endpoint(ranks[0], secret, keys[0], time.Minute).Dial(t.Context(), callee))
	for _, conn := range []net.Conn{<-previous.established, <-next.established} {
		require.IsType(t, new(tls.Conn), conn)
		conn.Close()
	}
}

func FuzzPorts(f *testing.F) {
	for _, seed := range []string{"5000-5100, 6000", "0", "9-1", "65536", "-", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		ranges, _ := parsePorts(list)
		for _, r := range ranges {
			require.True(t, list == "" || 1 <= r.First && 1 <= r.Count && r.First+r.Count-1 <= 65535, r)
		}
	})
}
