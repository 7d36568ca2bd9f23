package main

import (
	"errors"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// The workloads between ranks 0 and 1. Other ranks take no part.

const (
	window           = 64
	goroutineBounces = 1000
	goroutineWindows = 50
	coldPool         = 256 << 20 // It is more than a processor's caches hold.
)

func (b *bench) bounce(in, out mpi.Buffer, tag int) (err error) {
	switch b.rank {
	case 0:
		if err = b.Send(out, 1, tag); err == nil {
			_, err = b.Recv(in, 1, tag)
		}
	case 1:
		if _, err = b.Recv(in, 0, tag); err == nil {
			err = b.Send(out, 0, tag)
		}
	}
	return err
}

func latency(b *bench) round {
	in, out := buffer[byte](b.n), buffer[byte](b.n)
	return func() (int, error) { return 2, b.bounce(mpi.Slice(in), mpi.Slice(out), 0) }
}

func touched(b *bench) round {
	in, out := buffer[byte](b.n), buffer[byte](b.n)
	var sum byte
	return func() (_ int, err error) {
		for turn := 0; turn < 2 && b.rank < 2 && err == nil; turn++ {
			if b.rank == turn {
				fill(out, sum)
				err = b.Send(mpi.Slice(out), 1-turn, 0)
			} else {
				_, err = b.Recv(mpi.Slice(in), turn, 0)
				sum = sumOfLines(in) + 1
			}
		}
		return 2, err
	}
}

func sumOfLines(b []byte) (sum byte) {
	for i := 0; i < len(b); i += 64 {
		sum += b[i]
	}
	return sum
}

func vector(b *bench) round {
	in, out := buffer[float64](b.n/4), buffer[float64](b.n/4)
	strided := datatype.Vector(b.n/8, 1, 2, datatype.Of[float64]())
	return func() (int, error) {
		return 2, b.bounce(datatype.View(in, 0, 1, strided), datatype.View(out, 0, 1, strided), 0)
	}
}

// cold makes a round trip between buffers that no recent message has used.
func cold(b *bench) round {
	if b.rank > 1 {
		return func() (int, error) { return 1, nil }
	}
	in, out := buffer[byte](b.pool), buffer[byte](b.pool)
	n, turn := b.n, 0
	return func() (int, error) {
		at := turn % (b.pool / max(n, 1)) * n
		turn++
		return 1, b.bounce(mpi.Slice(in[at:][:n]), mpi.Slice(out[at:][:n]), 0)
	}
}

// sendWindow has a window of messages in flight, each into its own part of in, and then a reply.
func (b *bench) sendWindow(in, out []byte, tag int) (err error) {
	if b.rank > 1 {
		return nil
	}
	var requests [window]mpi.Request
	for i := range requests {
		if b.rank == 0 {
			requests[i] = b.Isend(mpi.Slice(out), 1, tag)
		} else {
			requests[i] = b.Irecv(mpi.Slice(in[i*len(out):][:len(out)]), 0, tag)
		}
	}
	if err := mpi.WaitAll(requests[:]...); err != nil {
		return err
	}
	if b.rank == 1 {
		return b.Send(mpi.Buffer{}, 0, tag)
	}
	_, err = b.Recv(mpi.Buffer{}, 1, tag)
	return err
}

func stream(b *bench) round {
	in, out := buffer[byte](b.n*window), buffer[byte](b.n)
	return func() (int, error) { return window, b.sendWindow(in, out, 0) }
}

func matching(b *bench) round {
	in, out := buffer[byte](8*b.n), buffer[byte](8)
	requests := make([]mpi.Request, b.n)
	return func() (int, error) {
		for i := 0; i < b.n && b.rank == 1; i++ {
			requests[i] = b.Irecv(mpi.Slice(in[8*i:][:8]), 0, i)
		}
		err := b.Barrier()
		for i := b.n - 1; i >= 0 && b.rank == 0 && err == nil; i-- {
			err = b.Send(mpi.Slice(out), 1, i)
		}
		if b.rank == 1 && err == nil {
			err = mpi.WaitAll(requests...)
		}
		return b.n, err
	}
}

// inGoroutines has n goroutines, each with its own tag, repeat a step of so many operations.
func (b *bench) inGoroutines(repeats, operations int, step func(tag int) error) round {
	errs := make([]error, b.n)
	return func() (int, error) {
		var running sync.WaitGroup
		for tag := range b.n {
			running.Go(func() {
				for range repeats {
					if err := step(tag); err != nil {
						errs[tag] = err
						return
					}
				}
			})
		}
		running.Wait()
		return b.n * repeats * operations, errors.Join(errs...)
	}
}

func latencyInGoroutines(b *bench) round {
	const spacing = 128 // Like two threads' stacks, the buffers then share no cache line.
	data := buffer[byte](b.n * spacing)
	return b.inGoroutines(goroutineBounces, 2, func(tag int) error {
		mine := mpi.Slice(data[tag*spacing:][:8])
		return b.bounce(mine, mine, tag)
	})
}

func rateInGoroutines(b *bench) round      { return b.windowsInGoroutines(8, goroutineWindows) }
func bandwidthInGoroutines(b *bench) round { return b.windowsInGoroutines(64<<10, 2) }

func (b *bench) windowsInGoroutines(size, windows int) round {
	in, out := buffer[byte](b.n*window*size), buffer[byte](size)
	return b.inGoroutines(windows, window, func(tag int) error {
		return b.sendWindow(in[tag*window*size:], out, tag)
	})
}
