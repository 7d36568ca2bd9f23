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

// A flooder sends numbered frames to other ranks, and checks those that it gets.
type flooder struct {
	*harness.Rank
	m            *module
	endpoints    []btl.Endpoint
	sent, taken  []uint32
	frames, size int
	arrived      *atomic.Int64 // All ranks share it.
}

func (f *flooder) flood(peer, frames, size int) {
	f.Locked(func() {
		if e, _, ok := f.m.Connect(peer); ok {
			f.endpoints[peer], f.frames, f.size = e, frames, size
			f.Writable(peer)
		}
	})
}

func (f *flooder) awaitArrivals(n int) {
	f.Await(func() bool { return f.arrived.Load() == int64(n) }, "%d frames should have arrived", n)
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
	f.arrived.Add(1)
}

// onNode runs a script once the transport has started on all ranks.
func onNode(t *testing.T, ranks int, ringSize string, script func(*harness.Job, []*flooder)) {
	j := harness.NewJob(ranks, io.Discard)
	j.Component, j.Settings = "vader", []mca.Setting{{Name: "btl", Value: "vader"}, {Name: "btl_vader_ring_size", Value: ringSize}}
	require.NoError(t, j.Run(func(j *harness.Job) {
		all, arrived := make([]*flooder, ranks), new(atomic.Int64)
		j.Each(func(r *harness.Rank) {
			f := &flooder{
				Rank: r, m: harness.Open(r, btl.Framework).(*module), arrived: arrived,
				endpoints: make([]btl.Endpoint, ranks), sent: make([]uint32, ranks), taken: make([]uint32, ranks),
			}
			all[r.ID] = f
			r.Start(func() error { return f.m.Start(f) })
		})
		script(j, all)
	}))
}

// fullExchange returns the pages of the segment that have been written, and the most rings that a rank polls.
func fullExchange(t *testing.T, ranks, frames, size int, ringSize string) (pages, polled int) {
	onNode(t, ranks, ringSize, func(j *harness.Job, all []*flooder) {
		j.Each(func(r *harness.Rank) {
			for peer := range ranks {
				all[r.ID].flood(peer, frames, size)
			}
		})
		all[0].awaitArrivals(ranks * (ranks - 1) * frames)
		j.Each((*harness.Rank).Stop)
		for _, f := range all {
			polled = max(polled, len(f.m.polled))
		}
		for page := range slices.Chunk(all[0].m.segment.Bytes(), pageSize) {
			if [pageSize]byte(page) != [pageSize]byte{} {
				pages++
			}
		}
	})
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

func TestASharedRingOutlivesAWriterThatDiesWithinAFrame(t *testing.T) {
	const slow, victim, frames = 1, 1 + maxRings, 200
	onNode(t, victim+1, "4k", func(_ *harness.Job, all []*flooder) {
		reader := all[0]
		all[slow].flood(0, 0, 0)
		all[slow].Locked(func() { binary.LittleEndian.PutUint64(all[slow].endpoints[0].Reserve(8), slow<<32|1) })
		all[victim].flood(0, 3, 100)
		all[victim].Locked(func() { all[victim].endpoints[0].Reserve(100) })

		reader.Locked(func() { reader.m.Disconnect(victim) })
		reader.awaitArrivals(3)

		f := all[slow]
		f.Locked(func() {
			f.endpoints[0].Commit(false)
			f.sent[0], f.frames, f.size = 1, frames, 100
			f.Writable(0)
		})
		reader.awaitArrivals(3 + frames)
		reader.Locked(func() { reader.Require(reader.taken[victim] == 3, "the victim's frames came again") })
	})
}
