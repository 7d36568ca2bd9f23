package tcp

import (
	"bytes"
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
	dialer, listener         identity
	wanted                   int
	fromDialer, fromListener tap
}

func newHandshake() *handshake {
	id := identity{size: 8, secret: [32]byte([]byte("thirty-two bytes of a job's key.")), purpose: "test"}
	h := &handshake{dialer: id, listener: id, wanted: 5, fromDialer: tap{flipAt: -1}, fromListener: tap{flipAt: -1}}
	h.dialer.rank, h.listener.rank = 2, 5
	return h
}

func (h *handshake) run() (peer int, dialerErr, listenerErr error) {
	h.fromDialer.Conn, h.fromListener.Conn = net.Pipe()
	done := make(chan error)
	go func() {
		err := h.dialer.dialHandshake(&h.fromDialer, h.wanted)
		h.fromDialer.Close()
		done <- err
	}()
	peer, proof, listenerErr := h.listener.acceptHandshake(&h.fromListener)
	if listenerErr == nil {
		_, listenerErr = h.fromListener.Write(proof)
	}
	h.fromListener.Close()
	return peer, <-done, listenerErr
}

func TestHandshake(t *testing.T) {
	h := newHandshake()
	peer, dialerErr, listenerErr := h.run()
	require.NoError(t, dialerErr)
	require.NoError(t, listenerErr)
	require.Equal(t, 2, peer)
	require.Equal(t, "Starling\x02\x00\x02\x00\x00\x00\x05\x00\x00\x00", string(h.fromDialer.written[:18]))
	require.NotContains(t, string(slices.Concat(h.fromDialer.written, h.fromListener.written)), string(h.dialer.secret[:]))

	t.Run("a recording of either side is worth nothing", func(t *testing.T) {
		_, _, err := h.listener.acceptHandshake(playback(h.fromDialer.written))
		require.ErrorIs(t, err, errOtherJob)
		require.ErrorIs(t, h.dialer.dialHandshake(playback(h.fromListener.written), 5), errOtherJob)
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

func playback(data []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(data), io.Discard}
}

func TestHandshakeRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*handshake)
		says   string
	}{
		"another secret":      {func(h *handshake) { h.dialer.secret[31]++ }, "another job"},
		"another mesh":        {func(h *handshake) { h.dialer.purpose = "other" }, "another job"},
		"another rank":        {func(h *handshake) { h.wanted = 6 }, "rank 5 is there"},
		"a rank out of range": {func(h *handshake) { h.dialer.rank = 8 }, "another job"},
		"the listener's rank": {func(h *handshake) { h.dialer.rank = 5 }, "another job"},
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
		_, _, err := h.listener.acceptHandshake(playback(data))
		require.Error(t, err)
		require.Error(t, h.dialer.dialHandshake(playback(data), 5))
	})
}
