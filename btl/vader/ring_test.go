package vader

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

// testRing returns both ends of a ring. Its counters start just below their limit, so that they soon wrap.
func testRing(writers, size int) ([]*endpoint, *reader) {
	l := newLayout(1+writers*maxRings, size)
	shared := l.ring(shm.OnHeap(l.ringsStart()+l.dataStart()+l.dataSize), 0, 0)
	start := position{frames: math.MaxUint32 - 20, bytes: math.MaxUint32 - 1023}
	shared.credit.Store(start.pack())
	if writers > 1 {
		shared.tail.Store(start.pack())
	}
	for back := range uint32(l.cells) {
		at := position{frames: start.frames - 1 - back}
		i, old := shared.cellIndex(at), uint64(newHeader(at, 0, 1))
		if shared.cells[i].header.Store(old); writers > 1 {
			shared.claims[i].Store(old)
		}
	}
	all := make([]*endpoint, writers)
	for i := range all {
		all[i] = &endpoint{m: new(module), writer: writer{ring: shared, number: i, at: start, knownCredit: start.pack()}}
	}
	return all, &reader{ring: shared, at: start, credited: start, peers: []int{0, 1, 2, 3}}
}

type testFrame struct {
	writer    int
	content   string
	published bool
}

// take consumes the next frame.
func (r *reader) take() testFrame {
	frame, writer := r.peek()
	f := testFrame{writer, string(frame), true}
	if r.consume() {
		r.giveCredit()
	}
	return f
}

// Writers pause between reserve and publish, and now and then one dies there.
func TestRingIsAQueueThatNeverSticks(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		writers, r := testRing(1+int(seed%3), minRing<<(seed/2%4*2))
		largest, writePercent := []int{inlineSize + 2, min(len(r.data)/4, 16<<10)}[seed%2], 50+random.IntN(40)
		var model []*testFrame
		filling := make([]*testFrame, len(writers))
		for step := range 5000 {
			require.Equal(t, len(model) > 0 && model[0].published, r.ready(), "seed %d, step %d", seed, step)
			switch w := writers[random.IntN(len(writers))]; {
			case random.IntN(100) >= writePercent:
				if r.ready() {
					require.True(t, *model[0] == r.take(), "seed %d, step %d", seed, step)
					model = model[1:]
				}
			case filling[w.number] == nil:
				content := strings.Repeat(string(rune(step%128)), 1+random.IntN(largest))
				if room := w.Reserve(len(content)); room != nil {
					copy(room, content)
					filling[w.number] = &testFrame{writer: w.number, content: content}
					model = append(model, filling[w.number])
				}
				require.NotEmpty(t, model, "an empty ring has room for any frame")
			default:
				if len(writers) > 1 && random.IntN(50) == 0 {
					requireSalvage(t, r, w.number, model)
				} else {
					w.publish()
				}
				filling[w.number].published, filling[w.number] = true, nil
			}
		}
	}
}

func requireSalvage(t *testing.T, r *reader, writer int, model []*testFrame) {
	var want, got []string
	for _, f := range model {
		if f.writer == writer && f.published {
			want = append(want, f.content)
		}
	}
	r.salvage(writer, func(frame []byte) { got = append(got, string(frame)) })
	require.Equal(t, want, got)
}

func TestWritersThatRaceKeepTheirOrder(t *testing.T) {
	const frames = 5000
	writers, r := testRing(4, minRing)
	content := func(writer, i int) string { return strings.Repeat(fmt.Sprint(writer, i), 1+i%20) }
	for _, w := range writers {
		go func() {
			for i := 0; i < frames && t.Context().Err() == nil; {
				if room := w.Reserve(len(content(w.number, i))); room == nil {
					runtime.Gosched()
				} else {
					copy(room, content(w.number, i))
					w.publish()
					i++
				}
			}
		}()
	}
	taken := make([]int, len(writers))
	for range frames * len(writers) {
		for !r.ready() {
			runtime.Gosched()
		}
		f := r.take()
		require.Equal(t, content(f.writer, taken[f.writer]), f.content)
		taken[f.writer]++
	}
}

func TestAWriterThatStopsBeforeMovingTheTailHoldsUpNoOther(t *testing.T) {
	writers, r := testRing(2, minRing)
	tail := r.tail.Load()
	require.NotNil(t, writers[0].Reserve(100))
	r.tail.Store(tail)
	copy(writers[1].Reserve(60), strings.Repeat("b", 60))
	writers[1].publish()
	r.salvage(0, func([]byte) { t.Error("an unfinished frame was delivered") })
	require.Equal(t, 0, r.take().writer)
	require.Equal(t, testFrame{1, strings.Repeat("b", 60), true}, r.take())
}

func TestRingsShrinkOnFullNodes(t *testing.T) {
	for ranks, want := range map[int]int{2: 1 << 20, 8: 1 << 20, 16: 512 << 10, 32: 256 << 10, 1024: 256 << 10} {
		require.Equal(t, want, newLayout(ranks, 0).dataSize, "%d ranks", ranks)
	}
	require.Equal(t, 8<<10, newLayout(2, 5000).dataSize)
}
