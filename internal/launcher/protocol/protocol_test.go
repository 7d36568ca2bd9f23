package protocol

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

func TestGreetingFollowsAnyNoise(t *testing.T) {
	for _, noise := range []string{"", "no newline", "\x00\x00starling\n", strings.Repeat("motd", 5000)} {
		wire := bytes.NewBufferString(noise)
		require.NoError(t, Greet(wire))
		wire.WriteString("frames")
		r := bufio.NewReader(wire)
		require.NoError(t, AwaitGreeting(r))
		rest, _ := io.ReadAll(r)
		require.Equal(t, "frames", string(rest))
	}
	require.ErrorContains(t, AwaitGreeting(bufio.NewReader(strings.NewReader(strings.Repeat("y\n", maxNoise)))), "printed more than")
}

func TestHeartbeats(t *testing.T) {
	const limit = 30 * time.Second
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer r.Close()
		frames, ended := NewQueue[frame.Frame](), make(chan error, 1)
		var got []frame.Frame
		go func() { ended <- Receive(r, func(f frame.Frame) { got = append(got, f) }, limit) }()
		time.AfterFunc(time.Hour, func() {
			frames.Put(frame.Text(Put, 1, 2, "k=v"))
			frames.Put(frame.Frame{Kind: Pause, Num: 1})
			frames.Close()
		})
		require.NoError(t, Send(w, frames, limit))
		synctest.Wait()
		require.Equal(t, []frame.Frame{frame.Text(Put, 1, 2, "k=v")}, got)
		time.Sleep(time.Hour + time.Second)
		require.Empty(t, ended, "an idle or paused link is alive")

		require.NoError(t, frame.Write(w, frame.Frame{Kind: Pause}))
		start := time.Now()
		require.ErrorIs(t, <-ended, ErrSilent)
		require.WithinRange(t, time.Now(), start.Add(limit*4/5), start.Add(limit))
	})
}

func FuzzProtocol(f *testing.F) {
	spec, err := (&Spec{Apps: []App{{Argv: []string{"\xff"}}}, Ranks: []Rank{{CPUs: []int{1}}}}).Encode()
	require.NoError(f, err)
	var seed bytes.Buffer
	require.NoError(f, Greet(&seed))
	f.Add(frame.Frame{Kind: Begin, Data: spec}.Append(seed.Bytes()))
	f.Add([]byte(marker))
	f.Fuzz(func(t *testing.T, wire []byte) {
		r := bufio.NewReader(bytes.NewReader(wire))
		_ = AwaitGreeting(r)
		var begins [][]byte
		require.Error(t, Receive(r, func(f frame.Frame) { begins = append(begins, f.Data) }, time.Hour))
		for _, data := range begins {
			if spec, err := DecodeSpec(data); err == nil {
				for _, rank := range spec.Ranks {
					require.NotEmpty(t, spec.Apps[rank.App].Argv)
				}
			}
		}
	})
}
