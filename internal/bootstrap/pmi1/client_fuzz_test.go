package pmi1

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A playback is a launcher that has all its replies ready.
type playback struct {
	io.Reader
	strings.Builder // It takes the requests.
}

func (*playback) Close() error                    { return nil }
func (*playback) SetReadDeadline(time.Time) error { return nil }

func FuzzClient(f *testing.F) {
	f.Add("cmd=initack\ncmd=set size=8\ncmd=set rank=5\ncmd=set debug=0\ncmd=response_to_init rc=0\ncmd=my_kvsname kvsname=12.0\n" +
		"cmd=put_result rc=0\ncmd=barrier_out\ncmd=get_result value=a=b\ncmd=finalize_ack\n")
	f.Add("cmd=x rank=-7 size=99999999999999999999\r\n\ncmd=my_kvsname kvsname=\x00 rc=-1 msg=no")
	f.Fuzz(func(t *testing.T, replies string) {
		launcher := &playback{Reader: strings.NewReader(replies)}
		c := NewClient(launcher)
		_, _, _ = c.Introduce(t.Context(), 0)
		_, _, _ = c.Init(t.Context()), c.Put("k", "v"), c.Barrier(t.Context())
		if value, err := c.Get("k"); err == nil && value != "" {
			require.Contains(t, replies, "value="+value)
		}
		if c.Finalize() == nil {
			require.Contains(t, replies, "cmd=finalize_ack")
		}
		for request := range strings.Lines(launcher.String()) {
			require.True(t, strings.HasPrefix(request, "cmd=") && len(request) <= maxRequest, "a reply has shaped the request %q", request)
		}
	})
}
