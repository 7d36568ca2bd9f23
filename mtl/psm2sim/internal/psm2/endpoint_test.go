package psm2

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
)

// Arrived reports whether a message waits for progress.
func (e *Endpoint) Arrived() bool {
	for p := e.inbox.first; p != nil; p = p.next {
		if p.kind == eager || p.kind == rts {
			return true
		}
	}
	return false
}

// A lonelyEnv is rank 0 of two, whose peer is played by the test.
type lonelyEnv struct {
	job.Env
	engine *job.Engine
}

func (lonelyEnv) Rank() int                 { return 0 }
func (lonelyEnv) Size() int                 { return 2 }
func (lonelyEnv) Node(int) int              { return 0 }
func (e lonelyEnv) Engine() *job.Engine     { return e.engine }
func (e lonelyEnv) Fail(_ int, cause error) { e.engine.Stop(cause) }

type bottomlessLink struct{}

func (bottomlessLink) Reserve(n int) []byte { return make([]byte, n) }
func (bottomlessLink) Commit(bool)          {}
func (bottomlessLink) Stream([]byte)        {}

func lonelyEndpoint(config Config) adapter {
	config.SizeLimit = SizeLimit
	e := newEndpoint(lonelyEnv{engine: &job.NewDriver(job.Alone).Engine}, config)
	e.dial = func(int) link { return bottomlessLink{} }
	e.Start(func(Tag) {})
	return adapter{e}
}

func frameOf(h header) []byte {
	frame := make([]byte, headerSize+h.payloadSize())
	h.encode(frame)
	return frame
}

// feed gives frames to an endpoint that has receives and an RTS of 10 bytes outstanding, and
// returns why it has failed the job. A body's length is that which its head states.
func feed(t *testing.T, frames ...[]byte) error {
	e := lonelyEndpoint(Config{})
	for range 2 {
		_, err := e.Irecv(Match{}, make([]byte, 10), nil)
		require.NoError(t, err)
	}
	_, err := e.Isend(e.peer(1), Sync, Tag{}, make([]byte, 10), nil)
	require.NoError(t, err)
	for _, frame := range frames {
		h, payload, err := decode(frame)
		if err == nil {
			require.Equal(t, frame, append(frameOf(h)[:headerSize], payload...))
		}
		if h.kind != bulk || h.length == 0 {
			e.Deliver(1, frame)
		} else if memory := e.Land(1, frame, h.length); memory != nil {
			require.Len(t, memory, h.length)
			e.Landed(1)
		}
		if e.progress(); e.engine.Err() != nil {
			break
		}
	}
	return e.engine.Err()
}

var (
	anRTS   = frameOf(header{kind: rts, length: 20, id: 5})
	itsBulk = frameOf(header{kind: bulk, length: 10, id: 5})
	aCTS    = frameOf(header{kind: cts, length: 10, id: 1})
)

func TestBadPacketsFailTheJob(t *testing.T) {
	require.NoError(t, feed(t, anRTS, itsBulk, aCTS))
	for want, frames := range map[string][][]byte{
		"less than a header": {anRTS[:headerSize-1]},
		"unknown kind 5":     {frameOf(header{kind: bulkSent})},
		"sent 2 bytes":       {frameOf(header{kind: eager, length: 3})[:headerSize+2]},
		"sent 64001 bytes":   {frameOf(header{kind: eager, length: EagerBetweenNodes + 1})},
		"RTS 5 twice":        {anRTS, anRTS},
		"10 bytes for RTS 5": {anRTS, itsBulk, itsBulk},
		"11 bytes for RTS 5": {anRTS, frameOf(header{kind: bulk, length: 11, id: 5})},
		"without the data":   {frameOf(header{kind: bulk})},
		"asked for 11 bytes": {frameOf(header{kind: cts, length: 11, id: 1})},
		"was never sent":     {aCTS, aCTS},
	} {
		require.ErrorContains(t, feed(t, frames...), want)
	}
}

func FuzzPackets(f *testing.F) {
	f.Add(anRTS, itsBulk, aCTS)
	f.Add(frameOf(header{kind: eager, length: 12}), anRTS, anRTS)
	f.Fuzz(func(t *testing.T, a, b, c []byte) { _ = feed(t, a, b, c) })
}

func FuzzParseKey(f *testing.F) {
	f.Add("0123456789abcdef-FEDCBA9876543210")
	f.Add("0123456789abcdef-0123456789abcde-")
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseKey(text); err == nil {
			require.Equal(t, strings.ToLower(text), hex.EncodeToString(key[:8])+"-"+hex.EncodeToString(key[8:]))
		}
	})
}

// The model is two plain lists. There are more selectors than indexes.
func TestMatchingAgreesWithLinearSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	small := func() word { return word{random.Uint32N(4), random.Uint32N(2), 0, random.Uint32N(2)} }
	takeFirst := func(list *[]*Request, matches func(*Request) bool) *Request {
		i := slices.IndexFunc(*list, matches)
		if i < 0 {
			return nil
		}
		r := (*list)[i]
		*list = slices.Delete(*list, i, i+1)
		return r
	}
	var e Endpoint
	var receives, messages []*Request
	for step := range 20_000 {
		r := &Request{key: small()}
		if random.IntN(10) < 3+step/500%2*4 { // Each queue grows in turn.
			got := e.posted.find(r.key)
			require.True(t, got == takeFirst(&receives, func(p *Request) bool { return r.key.and(p.mask) == p.key }), step)
			if got != nil {
				e.posted.remove(got)
			} else {
				e.unexpected.add(r)
				messages = append(messages, r)
			}
			continue
		}
		r.mask = small()
		r.key = r.key.and(r.mask)
		got := e.unexpected.find(r.key, r.mask)
		require.True(t, got == takeFirst(&messages, func(m *Request) bool { return m.key.and(r.mask) == r.key }), step)
		if got != nil {
			e.unexpected.remove(got)
		} else {
			e.posted.add(r)
			receives = append(receives, r)
		}
	}
}

func TestEngineMaySleepThroughALongDelay(t *testing.T) {
	e := lonelyEndpoint(Config{Latency: time.Hour})
	defer e.Close()
	e.Deliver(1, anRTS)
	_, found := e.Iprobe(Match{})
	require.False(t, found)
	require.True(t, e.Arm())
	require.NotNil(t, e.delays.timer)
}

// Each message is received when all the others stand before it.
func BenchmarkMatchInReverse(b *testing.B) {
	const depth = 100_000
	e := lonelyEndpoint(Config{})
	arrive := func(tag uint32) { e.Deliver(1, frameOf(header{kind: eager, tag: Tag{tag}})) }
	post := func(tag uint32) { _, _ = e.Irecv(Match{Tag: Tag{tag}, Selector: Tag{^uint32(0)}}, nil, nil) }
	for name, steps := range map[string][2]func(uint32){"posted": {post, arrive}, "unexpected": {arrive, post}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for tag := range uint32(depth) {
					steps[0](tag)
				}
				e.progress()
				for tag := range uint32(depth) {
					steps[1](depth - 1 - tag)
				}
				for r := e.Ipeek(); r != nil; r = e.Ipeek() {
					_, _ = e.Test(r)
				}
			}
		})
	}
}
