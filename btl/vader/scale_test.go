package vader

import (
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mca"
)

// A flooder sends numbered frames to every other rank, and checks those that it gets.
type flooder struct {
	*harness.Rank
	m            *module
	endpoints    []btl.Endpoint
	sent, taken  []uint32
	frames, size int
	due          *atomic.Int64
}

func (f *flooder) Writable(peer int) {
	for e := f.endpoints[peer]; int(f.sent[peer]) < f.frames; e.Commit(false) {
		frame := e.Reserve(f.size)
		if frame == nil {
			return
		}
		for i := range frame {
			frame[i] = 1
		}
		f.sent[peer]++
		binary.LittleEndian.PutUint64(frame, uint64(f.ID)<<32|uint64(f.sent[peer]))
	}
}

func (f *flooder) Deliver(peer int, frame []byte) {
	f.taken[peer]++
	if got := binary.LittleEndian.Uint64(frame); got != uint64(peer)<<32|uint64(f.taken[peer]) {
		f.Errorf("frame %d of rank %d is %#x", f.taken[peer], peer, got)
	}
	f.Progress()
	f.due.Add(-1)
}

// fullExchange returns the pages of the segment that have been written, and the most rings that a rank polls.
func fullExchange(t *testing.T, ranks, frames, size int, ringSize string) (pages, polled int) {
	j := harness.NewJob(ranks, io.Discard)
	j.Component, j.Settings = "vader", []mca.Setting{{Name: "btl", Value: "vader"}, {Name: "btl_vader_ring_size", Value: ringSize}}
	require.NoError(t, j.Run(func(j *harness.Job) {
		var due atomic.Int64
		due.Store(int64(ranks * (ranks - 1) * frames))
		all := make([]*flooder, ranks)
		j.Each(func(r *harness.Rank) {
			f := &flooder{
				Rank: r, m: harness.Open(r, btl.Framework).(*module), frames: frames, size: size, due: &due,
				endpoints: make([]btl.Endpoint, ranks), sent: make([]uint32, ranks), taken: make([]uint32, ranks),
			}
			all[r.ID] = f
			r.Start(func() error { return f.m.Start(f) })
			r.Locked(func() {
				for peer := range ranks {
					if e, _, ok := f.m.Connect(peer); ok {
						f.endpoints[peer] = e
						f.Writable(peer)
					}
				}
			})
		})
		j.Await(func() bool { return due.Load() == 0 }, "frames are missing")
		j.Each((*harness.Rank).Stop)
		for _, f := range all {
			polled = max(polled, len(f.m.polled))
		}
		for page := range slices.Chunk(all[0].m.segment.Bytes(), pageSize) {
			if [pageSize]byte(page) != [pageSize]byte{} {
				pages++
			}
		}
	}))
	return pages, polled
}

func TestMemoryAndPollsOfARankDoNotGrowWithItsPeers(t *testing.T) {
	const few, many = 15, 45
	for name, c := range map[string]struct {
		frames, size int
		ringSize     string
	}{"one frame a pair": {1, 8, "64k"}, "full rings": {32, 200, "4k"}} {
		t.Run(name, func(t *testing.T) {
			fewPages, fewPolled := fullExchange(t, few, c.frames, c.size, c.ringSize)
			manyPages, manyPolled := fullExchange(t, many, c.frames, c.size, c.ringSize)
			t.Logf("%d ranks: %d pages, %d rings a poll; %d ranks: %d pages, %d rings", few, fewPages, fewPolled, many, manyPages, manyPolled)
			require.Equal(t, fewPolled, manyPolled)
			require.LessOrEqual(t, manyPages, fewPages*many/few)
		})
	}
}
