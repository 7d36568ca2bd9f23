package p2p

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// damage is what the relay does to the bytes that it has read, once it is far into a message.
var damage atomic.Pointer[func([]byte) []byte]

func init() {
	btl.Register(btl.Component{Name: "relayed", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (btl.Module, error) {
		tcp, _ := btl.Framework.Lookup("tcp")
		return tcp.Open(relayed{env}, params)
	}})
}

// relayed is an Env in which a peer's port is that of a relay to it.
type relayed struct{ job.Env }

func (e relayed) Get(rank int, key string) ([]byte, error) {
	entry, err := e.Env.Get(rank, key)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(e.Engine().Context(), func() { listener.Close() })
	go relay(listener, binary.LittleEndian.Uint16(entry[2:]))
	binary.LittleEndian.PutUint16(entry[2:], listener.Addr().(*net.TCPAddr).AddrPort().Port())
	return entry, nil
}

func relay(listener net.Listener, port uint16) {
	dialer, err := listener.Accept()
	if err != nil {
		return
	}
	defer dialer.Close()
	onward, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	defer onward.Close()
	go func() { _, _ = io.Copy(dialer, onward) }()
	_, _ = io.CopyN(onward, dialer, 300_000)
	piece := make([]byte, 100)
	_, _ = io.ReadFull(dialer, piece)
	_, _ = io.Copy(onward, io.MultiReader(bytes.NewReader((*damage.Load())(piece)), dialer))
}

func TestDamageEndsTheJobWithErrPeerLost(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"changed":  func(piece []byte) []byte { return append(piece[:99], piece[99]^1) },
		"replayed": func(piece []byte) []byte { return slices.Repeat(piece, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			damage.Store(&change)
			testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
				data := bytes.Repeat([]byte{byte(1 - world.Rank())}, 1<<20)
				if world.Rank() == 0 {
					_ = world.Send(mpi.Slice(data), 1, 0)
					return
				}
				_, err := world.Recv(mpi.Slice(data), 0, 0)
				require.ErrorIs(t, err, mpi.ErrPeerLost)
				assert.ErrorContains(t, err, "data was changed on its way")
				assert.Empty(t, bytes.TrimRight(bytes.TrimLeft(data, "\x01"), "\x00"), "the buffer holds bytes that were not sent")
			}, mpi.WithParam("btl", "relayed"), mpi.WithParam("btl_tcp_encrypt", "always"), mpi.WithParam("mpi_pretend_nodes", "a,b"))
		})
	}
}
