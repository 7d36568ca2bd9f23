package p2p

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const streamCount = 8

var roundTrips = testenv.Pick(3, 10) // Each size makes so many.

// streams has each of several goroutines run the usual benchmarks of latency, bandwidth and message
// rate, and prints how many messages each of rank 1's has checked.
func streams(_ context.Context, world *mpi.Comm) error {
	checked := make([]int, streamCount)
	var running sync.WaitGroup
	for tag := range checked {
		running.Go(func() {
			s := stream{world, tag, 0}
			s.pingPong()
			s.windows(4, 8, 200_000)
			s.windows(30, 64, 8)
			checked[tag] = s.checked
		})
	}
	running.Wait()
	if world.Rank() == 1 {
		fmt.Println(checked)
	}
	return nil
}

// A stream is one goroutine's messages, which have a tag of their own. At an error it ends the job.
type stream struct {
	*mpi.Comm
	tag, checked int
}

func (s *stream) ok(err error) {
	if err != nil {
		log.Fatalf("tag %d: %v", s.tag, err)
	}
}

func (s *stream) message(from, number, size int) []byte {
	return payload(from+2*(s.tag+streamCount*number), size)
}

func (s *stream) check(got []byte, number int) {
	if !bytes.Equal(got, s.message(1-s.Rank(), number, len(got))) {
		log.Fatalf("tag %d: message %d, of %d bytes, is damaged", s.tag, number, len(got))
	}
	s.checked++
}

func (s *stream) pingPong() {
	for size := 1; size <= large; size *= 4 {
		got := make([]byte, size)
		for turn := range 2 * roundTrips {
			if s.Rank() == turn%2 {
				s.ok(s.Send(mpi.Slice(s.message(s.Rank(), turn, size)), 1-s.Rank(), s.tag))
				continue
			}
			_, err := s.Recv(mpi.Slice(got), 1-s.Rank(), s.tag)
			s.ok(err)
			s.check(got, turn)
		}
	}
}

func (s *stream) windows(windows, depth, size int) {
	got := slices.Collect(slices.Chunk(make([]byte, depth*size), size))
	requests := make([]mpi.Request, depth)
	for window := range windows {
		for i := range requests {
			if s.Rank() == 0 {
				requests[i] = s.Isend(mpi.Slice(s.message(0, window*depth+i, size)), 1, s.tag)
			} else {
				requests[i] = s.Irecv(mpi.Slice(got[i]), 0, s.tag)
			}
		}
		s.ok(mpi.WaitAll(requests...))
		for i := 0; i < depth && s.Rank() == 1; i++ {
			s.check(got[i], window*depth+i)
		}
		_, err := s.Sendrecv(mpi.Buffer{}, 1-s.Rank(), s.tag, mpi.Buffer{}, 1-s.Rank(), s.tag)
		s.ok(err)
	}
}

func TestStreamsUnderMpirun(t *testing.T) {
	run := func(t *testing.T, mpirun []string, env ...string) {
		r := testjob.Command{Args: append(mpirun, testjob.Program(t, "streams")), Env: env}.Run(t).OK()
		require.Equal(t, fmt.Sprintln(slices.Repeat([]int{11*roundTrips + 4*8 + 30*64}, streamCount)), r.Stdout)
	}
	const bound = "mpirun -np 2 -bind-to core -mca pml ob1 -mca btl self,sm"
	t.Run("bound", func(t *testing.T) { run(t, strings.Fields(bound)) })
	if testenv.Brief() {
		return
	}
	t.Run("one processor", func(t *testing.T) { run(t, strings.Fields(bound), "GOMAXPROCS=1") })
	for _, f := range testfabric.Usual(testfabric.AsProcesses()) {
		t.Run(f.Name, func(t *testing.T) { run(t, f.Mpirun(t, 2)) })
	}
}
