// Package threads_test runs jobs in which many goroutines of a rank send and receive at once.
package threads_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var programs = map[string]func(){
	"latency_threads":   program(latency),
	"bandwidth_threads": program(func(s stream) (int, error) { return s.windows(4, 8, 200_000) }),
	"rate_threads":      program(func(s stream) (int, error) { return s.windows(30, 64, 8) }),
}

// What each goroutine of rank 1 receives and checks.
var messages = map[string]int{"latency_threads": 10 * 11, "bandwidth_threads": 4 * 8, "rate_threads": 30 * 64}

func TestMain(m *testing.M) { testjob.Main(m, programs) }

// A stream is one goroutine's messages, which have a tag of their own.
type stream struct {
	*mpi.Comm
	tag int
}

// program runs body in as many goroutines as its argument says, and prints what rank 1 has checked.
func program(body func(stream) (checked int, err error)) func() {
	return func() {
		mpi.Main(func(_ context.Context, world *mpi.Comm) error {
			goroutines, err := strconv.Atoi(os.Args[1])
			if err != nil {
				return err
			}
			checked, errs := make([]int, goroutines), make([]error, goroutines)
			var running sync.WaitGroup
			for g := range goroutines {
				running.Go(func() { checked[g], errs[g] = body(stream{world, g}) })
			}
			running.Wait()
			if world.Rank() == 1 {
				fmt.Println(checked)
			}
			return errors.Join(errs...)
		})
	}
}

func (s stream) payload(from, number, size int) []byte {
	stamp := fmt.Appendf(nil, "%d%d%d;", from, s.tag, number)
	return bytes.Repeat(stamp, size/len(stamp)+1)[:size]
}

func (s stream) check(got []byte, number int) error {
	if !bytes.Equal(got, s.payload(1-s.Rank(), number, len(got))) {
		return fmt.Errorf("tag %d: message %d, of %d bytes, is damaged", s.tag, number, len(got))
	}
	return nil
}

func latency(s stream) (checked int, err error) {
	peer := 1 - s.Rank()
	for size := 1; size <= 1<<20; size *= 4 {
		got := make([]byte, size)
		for range 10 {
			for turn := 0; turn < 2 && err == nil; turn++ {
				if s.Rank() == turn {
					err = s.Send(mpi.Slice(s.payload(turn, checked, size)), peer, s.tag)
				} else if _, err = s.Recv(mpi.Slice(got), peer, s.tag); err == nil {
					err = s.check(got, checked)
				}
			}
			if err != nil {
				return checked, err
			}
			checked++
		}
	}
	return checked, nil
}

func (s stream) windows(windows, depth, size int) (checked int, err error) {
	got := slices.Collect(slices.Chunk(make([]byte, depth*size), size))
	requests := make([]mpi.Request, depth)
	for range windows {
		for i := range requests {
			if s.Rank() == 0 {
				requests[i] = s.Isend(mpi.Slice(s.payload(0, checked+i, size)), 1, s.tag)
			} else {
				requests[i] = s.Irecv(mpi.Slice(got[i]), 0, s.tag)
			}
		}
		err = mpi.WaitAll(requests...)
		for i := 0; i < depth && s.Rank() == 1 && err == nil; i++ {
			err = s.check(got[i], checked+i)
		}
		if err == nil {
			_, err = s.Sendrecv(mpi.Buffer{}, 1-s.Rank(), s.tag, mpi.Buffer{}, 1-s.Rank(), s.tag)
		}
		if err != nil {
			return checked, err
		}
		checked += depth
	}
	return checked, nil
}

func runAll(t *testing.T, mpirun []string, env ...string) {
	for name := range programs {
		t.Run(name, func(t *testing.T) {
			result := testjob.Command{Args: slices.Concat(mpirun, []string{testjob.Program(t, name), "8"}), Env: env}.Run(t).OK()
			require.Equal(t, fmt.Sprintln(slices.Repeat([]int{messages[name]}, 8)), result.Stdout)
		})
	}
}

var overSharedMemory = strings.Fields("mpirun -np 2 -bind-to core -mca pml ob1 -mca btl self,sm")

func TestOverSharedMemory(t *testing.T) { runAll(t, overSharedMemory) }

func TestOnOneProcessor(t *testing.T) { runAll(t, overSharedMemory, "GOMAXPROCS=1") }

func TestOnEachFabric(t *testing.T) {
	for _, f := range testfabric.Usual(testfabric.All()) {
		if f.Processes {
			t.Run(f.Name, func(t *testing.T) { runAll(t, f.Mpirun(t, 2)) })
		}
	}
}
