package bootstrap

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tlspin"
)

// The launcher carries the whole door, so someone who reads its traffic has both tokens.
func TestTokensAloneAdmitNobodyBetweenHosts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	caller, callee, reader := tlspin.NewKey(), tlspin.NewKey(), tlspin.NewKey()
	listener, d, err := openDoor(true, nil)
	require.NoError(t, err)
	defer listener.Close()
	admitted := make(chan net.Conn)
	go d.admit(ctx, listener, callee.Config(caller.Public()), admitted)

	inClear, err := net.Dial(d.network, d.addresses[0])
	require.NoError(t, err)
	defer inClear.Close()
	require.Error(t, exchange(ctx, inClear, d.password, d.greeting))
	_, err = d.call(ctx, reader.Config(callee.Public()), time.Minute)
	require.ErrorContains(t, err, "bad certificate")
	_, err = d.call(ctx, caller.Config(reader.Public()), time.Minute)
	require.ErrorContains(t, err, tlspin.ErrWrongKey.Error())

	conn, err := d.call(ctx, caller.Config(callee.Public()), time.Minute)
	require.NoError(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	lifeline := <-admitted
	defer lifeline.Close()
	require.NoError(t, exchange(ctx, lifeline, "", "hello"))
}
