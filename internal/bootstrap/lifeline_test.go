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

// The launcher carries the whole contact, so someone who reads its traffic has both tokens.
func TestTokensAloneAdmitNobodyBetweenHosts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	caller, callee, reader := tlspin.NewKey(), tlspin.NewKey(), tlspin.NewKey()
	listener, d, err := listenForLifeline(true, nil)
	require.NoError(t, err)
	defer listener.Close()
	accepted := make(chan net.Conn)
	go d.accept(ctx, listener, callee.Config(caller.Public()), accepted)

	inClear, err := net.Dial(d.network, d.addresses[0])
	require.NoError(t, err)
	defer inClear.Close()
	require.Error(t, swapTokens(ctx, inClear, d.password, d.greeting))
	_, err = d.dial(ctx, reader.Config(callee.Public()), time.Minute)
	require.ErrorContains(t, err, "bad certificate")
	_, err = d.dial(ctx, caller.Config(reader.Public()), time.Minute)
	require.ErrorContains(t, err, tlspin.ErrWrongKey.Error())

	conn, err := d.dial(ctx, caller.Config(callee.Public()), time.Minute)
	require.NoError(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	lifeline := <-accepted
	defer lifeline.Close()
	require.NoError(t, swapTokens(ctx, lifeline, "", "hello"))
}
