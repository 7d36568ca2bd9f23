package tcp

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/sys/race"
)

func encrypting(mode string) Config {
	config := testConfig
	config.Encrypt = mode
	return config
}

func TestOnlyEncryptionHidesThePayload(t *testing.T) {
	t.Parallel()
	for mode, visible := range map[string]bool{encryptAuto: true, encryptNever: true, encryptAlways: false} {
		y, ranks := relayedPair(t, encrypting(mode))
		require.Equal(t, visible, bytes.Contains(y.traffic(), []byte("hello")), mode)
		require.Equal(t, visible, ranks[0].mesh.endpoint.Key == nil, "a job that encrypts nothing makes no key")
	}
}

// checkNow does what the Mesh does ten times a Timeout.
func (r *testRank) checkNow() {
	r.mesh.source.post(func() { r.mesh.source.checkLiveness(patience) })
}

func (r *testRank) awaitPartialRecord(t *testing.T, peer int) {
	require.Eventually(t, func() bool {
		r.engine.Lock()
		defer r.engine.Unlock()
		return r.mesh.source.links[peer].tunnel.wire.isPartial()
	}, patience, time.Millisecond)
}

func TestChangedDataIsNeverDelivered(t *testing.T) {
	t.Parallel()
	const text = "pay"
	const recordSize = tlsHeaderSize + lengthSize + len(text) + 1 + 16 // A record has a type and a tag too.
	changes := map[string]func([]byte) []byte{
		"a byte twice":   func(r []byte) []byte { return slices.Insert(r, 9, r[9]) },
		"a byte dropped": func(r []byte) []byte { return slices.Delete(r, 9, 10) },
		"in clear":       func([]byte) []byte { return []byte("\x03\x00\x00\x00" + text) },
		"far too long":   func(r []byte) []byte { return slices.Replace(r, 3, 5, 0xff, 0xff) },
		"the longest":    func(r []byte) []byte { return slices.Replace(r, 3, 5, tlsMaxLength>>8, tlsMaxLength&0xff) },
	}
	for i := range recordSize {
		changes[fmt.Sprint("byte ", i)] = func(r []byte) []byte { return slices.Replace(r, i, i+1, r[i]^1) }
	}
	config := encrypting(encryptAlways)
	config.Timeout = 20 * time.Second // No handshake must be given up under load.
	var cases sync.WaitGroup          // Some wait for a check, so all run at once.
	defer cases.Wait()
	for name, change := range changes {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				y, ranks := relayedPair(t, config)
				record := y.hold(t, func() { ranks[0].send(1, []byte(text)) })
				require.Len(t, record, recordSize)
				y.release(t, change(record), recordSize)
				require.Regexp(t, "^lost 0: .*data was changed on its way", next(t, ranks[1].events))
				ranks[1].engine.Close()
				require.Empty(t, ranks[1].events)
			})
		})
	}
}

func TestReplayedRecordIsNotDeliveredAgain(t *testing.T) {
	t.Parallel()
	y, ranks := relayedPair(t, encrypting(encryptAlways))
	record := y.hold(t, func() { ranks[0].send(1, []byte("once")) })
	y.release(t, record, 0)
	require.Equal(t, "from 0: once", next(t, ranks[1].events))
	require.Regexp(t, "^lost 0: .*data was changed on its way", next(t, ranks[1].events))
}

func TestPeerMayPauseWithinARecord(t *testing.T) {
	t.Parallel()
	y, ranks := relayedPair(t, encrypting(encryptAlways))
	record := y.hold(t, func() { ranks[0].send(1, []byte("late")) })
	_, err := y.onward.Write(record[:10])
	require.NoError(t, err)
	ranks[1].awaitPartialRecord(t, 0)
	ranks[1].checkNow()
	require.Eventually(t, func() bool { return len(y.traffic()) > len(record)+tlsMaxLength }, patience, time.Millisecond, "no padding came")

	y.release(t, nil, 10)
	ranks[0].send(1, []byte("next"))
	require.Equal(t, "from 0: late", next(t, ranks[1].events))
	require.Equal(t, "from 0: next", next(t, ranks[1].events))
	require.Empty(t, ranks[0].events)
}

func TestSmallFramesShareARecord(t *testing.T) {
	t.Parallel()
	y, ranks := relayedPair(t, encrypting(encryptAlways))
	const frames = 100
	record := y.hold(t, func() {
		ranks[0].engine.Lock()
		defer ranks[0].engine.Unlock()
		link := ranks[0].links[1]
		link.burst.quick = fewestQuickBursts // So the first frame is held too.
		for i := range frames {
			copy(link.Reserve(8), "8 bytes.")
			link.Commit(i < frames-1)
		}
	})
	require.Len(t, record, tlsHeaderSize+frames*(lengthSize+8)+1+16)
}

func TestEncryptedLinkAllocatesOnlyWithinTLS(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates, and empties pools")
	}
	ranks := startJob(t, 2, encrypting(encryptAlways))
	ranks[0].send(1, []byte("hello"))
	next(t, ranks[1].events)
	for _, r := range ranks {
		r.engine.Lock()
		defer r.engine.Unlock()
	}
	from, to := ranks[0].links[1], ranks[1].mesh.source.links[0]
	require.Zero(t, testing.AllocsPerRun(100, func() { to.read() }), "an idle poll")
	require.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		clear(from.Reserve(8))
		from.Commit(false)
		for !to.read() {
			continue
		}
	}), 1.0, "crypto/tls allocates once to read a record")
	require.Nil(t, from.tunnel.wire.out)
	require.Nil(t, to.tunnel.wire.raw)
}

// A neighbours is a job whose last rank is on another host, and is never used.
type neighbours struct{ *testRank }

func (n neighbours) SharesLoopback(rank int) bool { return rank < n.size-1 }

// The modex entries and the job's secret are all that the launcher carries.
func TestWhatTheLauncherCarriesAdmitsNobody(t *testing.T) {
	t.Parallel()
	modex, ranks, dropped := new(sync.Map), make([]*testRank, 2), make(chan string, 100)
	for i := range ranks {
		r := newTestRank(i, 3, modex)
		config := testConfig
		config.Logf = func(format string, args ...any) {
			if text := fmt.Sprintf(format, args...); strings.HasPrefix(text, "dropped") {
				dropped <- text
			} else if r.rank == 0 && !strings.HasPrefix(text, "listening") {
				r.events <- text
			}
		}
		var err error
		r.mesh, err = Open(r, config) // It listens on loopback alone, since it sees no other host yet.
		require.NoError(t, err)
		t.Cleanup(r.close)
		r.mesh.env = neighbours{r}
		r.mesh.makeKey()
		redirect(t, r, func(c *tcpconn.Contact) { c.Key = r.mesh.endpoint.Key.Public() })
		r.start()
		ranks[i] = r
	}
	require.NotNil(t, ranks[0].mesh.endpoint.Key)

	reader := &tcpconn.Endpoint{Peers: tcpconn.World(1, 3), Timeout: patience, Purpose: testConfig.Key, Key: tcpconn.NewKey()}
	require.Error(t, reader.Dial(t.Context(), tcpconn.Callee{Key: ranks[0].mesh.endpoint.Key.Public(), Targets: []net.Addr{ranks[0].mesh.listener.Addr()}}))
	require.Contains(t, next(t, dropped), "dropped a connection")

	ranks[1].send(0, []byte("real"))
	require.Regexp(t, "^connected to rank 1 .* in clear$", next(t, ranks[0].events))
	require.Equal(t, "from 1: real", next(t, ranks[0].events))
}

func TestDialerRefusesAnotherKey(t *testing.T) {
	t.Parallel()
	ranks := startJob(t, 2, encrypting(encryptAlways))
	redirect(t, ranks[1], func(c *tcpconn.Contact) { c.Key = tcpconn.NewKey().Public() })
	ranks[0].send(1, []byte("hello"))
	require.Regexp(t, "^lost 1: .*another job", next(t, ranks[0].events))
	require.Empty(t, ranks[1].events)
}

func TestSlowLauncherDoesNotHoldTheLock(t *testing.T) {
	t.Parallel()
	config, vetting, answered := testConfig, make(chan struct{}), make(chan struct{})
	refusal := errors.New("it has another version")
	config.CheckPeer = func(int) error {
		close(vetting)
		<-answered
		return refusal
	}
	ranks := startJob(t, 2, config)
	ranks[0].send(1, []byte("hello"))
	<-vetting
	ranks[0].send(1, []byte("this needs the lock"))
	close(answered)
	require.Equal(t, "lost 1: "+refusal.Error(), next(t, ranks[0].events))
}
