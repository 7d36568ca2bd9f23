package psm2_test

import (
	"testing"
	"time"

	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

const large = 100_000

var anything psm2.Match

func TestEachOfThe96BitsIsSelected(t *testing.T) {
	bit := func(i int) (tag psm2.Tag) {
		tag[i/32] = 1 << (i % 32)
		return tag
	}
	between(t, func(s side) {
		for i := range 96 {
			s.wait(s.started(s.Isend(s.peer, 0, bit(i), nil, nil)))
		}
	}, func(s side) {
		for i := 95; i >= 0; i-- {
			s.Equal(bit(i), s.wait(s.recv(psm2.Match{Tag: allBits, Selector: bit(i)}, 0)).Tag)
		}
	})
}

func TestReceiveNamesOnePeerOrAny(t *testing.T) {
	between(t, func(s side) {
		s.barrier()
		s.wait(s.send(2, 8, 0))
	}, func(s side) {
		self := s.Connect(1)
		s.wait(s.started(s.Isend(self, 0, psm2.Tag{1}, payload(1, 8), nil)))
		s.barrier()
		s.Same(s.peer, s.gets(s.recv(psm2.Match{Peer: s.peer}, 8), 2, 8).Peer)
		s.Same(self, s.gets(s.recv(anything, 8), 1, 8).Peer)
	})
}

func TestSizeLimit(t *testing.T) {
	const limit = 70_000
	betweenWith(t, func(c *psm2.Config) { c.SizeLimit = limit }, func(s side) {
		_, err := s.Isend(s.peer, 0, psm2.Tag{}, make([]byte, limit), nil)
		s.ErrorIs(err, psm2.ErrTooLong)
		s.wait(s.send(1, limit-1, 0))
	}, func(s side) {
		_, err := s.Irecv(anything, make([]byte, limit), nil)
		s.ErrorIs(err, psm2.ErrTooLong)
		s.gets(s.recv(anything, limit-1), 1, limit-1)
	})
}

func TestOnlyRendezvousWaitsForAReceive(t *testing.T) {
	for _, tc := range []struct {
		nodes string
		eager int
	}{{"a,a", 16_000}, {"a,b", 64_000}} {
		t.Run(tc.nodes, func(t *testing.T) {
			between(t, func(s side) {
				long, sync := s.send(1, tc.eager+1, 0), s.send(2, 0, psm2.Sync)
				s.wait(s.send(3, tc.eager, 0))
				s.catchUp()
				s.pending(long)
				s.pending(sync)
				s.barrier()
				s.wait(long, sync)
			}, func(s side) {
				s.catchUp()
				s.barrier()
				s.gets(s.recv(anything, large), 1, tc.eager+1)
				s.gets(s.recv(anything, large), 2, 0)
				s.gets(s.recv(anything, large), 3, tc.eager)
			}, mca.Setting{Name: "mpi_pretend_nodes", Value: tc.nodes})
		})
	}
}

func TestMatchingKeepsOrderThoughCompletionNeedNot(t *testing.T) {
	between(t, func(s side) {
		s.barrier()
		long := s.send(1, large, 0)
		s.wait(s.send(2, 8, 0))
		s.barrier()
		s.wait(long)
	}, func(s side) {
		older, newer := s.recv(anything, large), s.recv(psm2.Match{Peer: s.peer}, large)
		s.barrier()
		s.gets(newer, 2, 8)
		s.barrier()
		s.gets(older, 1, large)
	})
}

func TestWhichCallsMakeProgress(t *testing.T) {
	between(t, func(s side) {
		for tag := range uint32(3) {
			s.barrier()
			s.wait(s.send(tag, 8, 0))
		}
	}, func(s side) {
		r := s.recv(exactly(0), 8)
		s.barrier()
		s.awaitMessage()
		s.pending(r)
		s.Same(r, s.Ipeek(), "Ipeek makes progress when nothing is complete")

		next := s.recv(exactly(1), 8)
		s.barrier()
		s.awaitMessage()
		s.Same(r, s.Ipeek(), "Ipeek leaves a request queued")
		s.pending(next)
		_, err := s.Test(r)
		s.NoError(err)
		_, err = s.Test(r)
		s.ErrorIs(err, psm2.ErrBadRequest, "a request is retired once")
		s.gets(next, 1, 8)

		s.barrier()
		s.awaitMessage()
		for range 2 {
			status, found := s.Iprobe(exactly(2))
			s.True(found, "Iprobe makes progress on a miss, and removes nothing")
			s.Equal(8, status.Length)
		}
	})
}

func TestImprobeHoldsAMessageForImrecv(t *testing.T) {
	between(t, func(s side) {
		sync, long := s.send(1, 0, psm2.Sync), s.send(1, large, 0)
		s.wait(s.send(1, 8, 0))
		s.catchUp()
		s.catchUp()
		s.pending(sync)
		s.pending(long)
		s.barrier()
		s.wait(sync, long)
	}, func(s side) {
		s.catchUp()
		first, _ := s.Improbe(exactly(1))
		second, status := s.Improbe(exactly(1))
		s.Equal(large, status.Length)
		s.gets(s.recv(exactly(1), large), 1, 8)
		none, _ := s.Improbe(exactly(1))
		s.Nil(none)
		s.catchUp()
		s.barrier()

		data := make([]byte, large)
		r := s.started(s.Imrecv(second, data, data))
		_, err := s.Imrecv(second, data, data)
		s.ErrorIs(err, psm2.ErrBadRequest)
		s.gets(r, 1, large)
		s.gets(s.started(s.Imrecv(first, data, data)), 1, 0)
	})
}

func TestOnlyAnUnmatchedReceiveCanBeCanceled(t *testing.T) {
	between(t, func(s side) {
		s.barrier()
		r := s.send(1, large, 0)
		s.ErrorIs(s.Cancel(r), psm2.ErrBadRequest)
		s.catchUp()
		s.wait(r)
	}, func(s side) {
		r := s.started(s.Irecv(exactly(1), make([]byte, large), "mine"))
		s.NoError(s.Cancel(r))
		s.Same(r, s.Ipeek())
		s.Equal(psm2.Status{Context: "mine"}, s.wait(r))
		s.barrier()
		s.catchUp()
		r = s.recv(exactly(1), large)
		s.ErrorIs(s.Cancel(r), psm2.ErrMatched)
		s.gets(r, 1, large)
	})
}

func TestTruncationCopiesWhatFits(t *testing.T) {
	sizes := []int{100, large, 100, large}
	between(t, func(s side) {
		s.barrier()
		var sends []*psm2.Request
		for tag, size := range sizes {
			sends = append(sends, s.send(uint32(tag), size, 0))
		}
		s.catchUp()
		s.Zero(s.wait(sends...).Lost)
	}, func(s side) {
		receives := []*psm2.Request{s.recv(exactly(0), 10), s.recv(exactly(1), 10)}
		s.barrier()
		s.catchUp()
		receives = append(receives, s.recv(exactly(2), 10), s.recv(exactly(3), 10))
		for tag, length := range []int{100, 10, 100, large} { // The length is cut when a rendezvous meets a posted receive.
			status := s.gets(receives[tag], uint32(tag), 10)
			s.Equal([]int{length, sizes[tag] - 10}, []int{status.Length, status.Lost})
		}
	})
}

func TestOneEndpointAProcess(t *testing.T) {
	again := func(s side) {
		_, err := psm2.Open(s.rank.Env, psm2.Config{HardwareContexts: 1})
		s.ErrorIs(err, psm2.ErrTooManyEndpoints)
	}
	between(t, again, again)
}

func TestDelays(t *testing.T) {
	const latency, onLink = 10 * time.Millisecond, 25 * time.Millisecond
	slow := func(c *psm2.Config) { c.Latency, c.Bandwidth = latency, large*int(time.Second/onLink) }
	betweenWith(t, slow, func(s side) {
		start := time.Now()
		s.wait(s.send(1, 0, psm2.Sync))
		s.GreaterOrEqual(time.Since(start), 2*latency)

		start = time.Now()
		s.wait(s.send(2, large, 0), s.send(2, large, 0), s.recv(exactly(3), 0))
		s.GreaterOrEqual(time.Since(start), 4*latency+2*onLink)
	}, func(s side) {
		s.wait(s.recv(exactly(1), 0), s.recv(exactly(2), large), s.recv(exactly(2), large))
		s.wait(s.send(3, 0, 0))
	})
}
