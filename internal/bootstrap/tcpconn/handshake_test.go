package tcpconn

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tap records what is written to a connection, and may flip one bit of it.
type tap struct {
	net.Conn
	written []byte
	flipAt  int
}

func (t *tap) Write(data []byte) (int, error) {
	start := len(t.written)
	t.written = append(t.written, data...)
	if start <= t.flipAt && t.flipAt < len(t.written) {
		t.written[t.flipAt] ^= 1
	}
	return t.Conn.Write(t.written[start:])
}

type handshake struct {
	dialer, listener         *Endpoint
	wanted                   int
	fromDialer, fromListener tap
}

func newHandshake() *handshake {
	return &handshake{dialer: newRank(2, 8).Endpoint, listener: newRank(5, 8).Endpoint, wanted: 5, fromDialer: tap{flipAt: -1}, fromListener: tap{flipAt: -1}}
}

func (h *handshake) run() (peer int, dialerErr, listenerErr error) {
	h.fromDialer.Conn, h.fromListener.Conn = net.Pipe()
	done := make(chan error)
	go func() {
		_, err := h.dialer.dialHandshake(&h.fromDialer, h.wanted, nil)
		h.fromDialer.Close()
		done <- err
	}()
	c, proof, listenerErr := h.listener.acceptHandshake(context.Background(), &h.fromListener)
	if listenerErr == nil {
		_, listenerErr = h.fromListener.Write(proof)
	}
	h.fromListener.Close()
	return c.Peer, <-done, listenerErr
}

func TestHandshake(t *testing.T) {
	h := newHandshake()
	peer, dialerErr, listenerErr := h.run()
	require.NoError(t, dialerErr)
	require.NoError(t, listenerErr)
	require.Equal(t, 2, peer)
	require.Equal(t, "Starling\x02\x00\x02\x00\x00\x00\x05\x00\x00\x00", string(h.fromDialer.written[:18]))
	require.NotContains(t, string(slices.Concat(h.fromDialer.written, h.fromListener.written)), string(h.dialer.Secret[:]))

	t.Run("a recording of either side is worth nothing", func(t *testing.T) {
		_, _, err := h.listener.acceptHandshake(t.Context(), playback(h.fromDialer.written))
		require.ErrorIs(t, err, errOtherJob)
		_, err = h.dialer.dialHandshake(playback(h.fromListener.written), 5, nil)
		require.ErrorIs(t, err, errOtherJob)
	})
	t.Run("every byte counts", func(t *testing.T) {
		for i := range h.fromDialer.written {
			damaged := newHandshake()
			damaged.fromDialer.flipAt = i
			_, _, err := damaged.run()
			require.Error(t, err, "byte %d from the dialer", i)

			damaged = newHandshake()
			damaged.fromListener.flipAt = i
			_, err, _ = damaged.run()
			require.Error(t, err, "byte %d from the listener", i)
		}
	})
}

// A recording is a connection that reads what it was given, and takes any write.
type recording struct {
	net.Conn
	data io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.data.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }

func playback(data []byte) net.Conn { return recording{data: bytes.NewReader(data)} }

func TestHandshakeRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*handshake)
		says   string
	}{
		"another secret":      {func(h *handshake) { h.dialer.Secret[31]++ }, "another job"},
		"another mesh":        {func(h *handshake) { h.dialer.Purpose = "other" }, "another job"},
		"another rank":        {func(h *handshake) { h.wanted = 6 }, "rank 5 is there"},
		"a rank out of range": {func(h *handshake) { h.dialer.Peers = World(8, 9) }, "another job"},
		"the listener's rank": {func(h *handshake) { h.dialer.Peers = World(5, 8) }, "another job"},
		"another version":     {func(h *handshake) { h.fromListener.flipAt = len(magic) + 1 }, "version 258"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHandshake()
			tc.change(h)
			_, dialerErr, listenerErr := h.run()
			require.ErrorContains(t, dialerErr, tc.says)
			require.Error(t, listenerErr)
			require.Empty(t, bytes.Trim(h.fromListener.written[greetingSize:], "\x00"), "the listener gave a proof away")
		})
	}
}

func FuzzHandshake(f *testing.F) {
	h := newHandshake()
	_, _, _ = h.run()
	f.Add(h.fromDialer.written)
	f.Add(h.fromListener.written)
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, err := h.listener.acceptHandshake(t.Context(), playback(data))
		require.Error(t, err)
		_, err = h.dialer.dialHandshake(playback(data), 5, nil)
		require.Error(t, err)
	})
}
