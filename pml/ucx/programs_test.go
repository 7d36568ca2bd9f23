//go:build cgo && linux

package ucx_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	rank := func(body func(*mpi.Comm) error) func() {
		return func() { mpi.Main(func(_ context.Context, world *mpi.Comm) error { return body(world) }) }
	}
	testjob.Main(m, map[string]func(){
		"ring": rank(ring), "idle": rank(idle), "stale": rank(stale), "ports": rank(ports), "die": rank(die),
		"signals": func() {
			signal.Notify(hangups, syscall.SIGHUP) // Go does not install a handler again, so this comes before UCX is loaded.
			rank(signals)()
		},
	})
}

// ring passes messages of each size around, and prints the UCX libraries that this took.
func ring(world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	from := (me + size - 1) % size
	for _, count := range []int{1, 3000, 200_000} {
		got := make([]int, count)
		if _, err := world.Sendrecv(mpi.Slice(got), from, 0, mpi.Slice(series(me, count)), (me+1)%size, 0); err != nil {
			return err
		}
		if !slices.Equal(got, series(from, count)) {
			return fmt.Errorf("%d numbers arrived wrong", count)
		}
	}

	mappings, err := os.ReadFile("/proc/self/maps")
	libraries := map[string]bool{}
	for word := range strings.FieldsSeq(string(mappings)) {
		if strings.Contains(word, "/libuc") {
			libraries[word] = true
		}
	}
	for library := range maps.Keys(libraries) {
		fmt.Println(library)
	}
	return err
}

func series(rank, count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = rank<<32 | i
	}
	return numbers
}

var hangups = make(chan os.Signal, 1)

func signals(*mpi.Comm) error {
	defer func() { fmt.Println("recovered:", recover()) }()
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		return err
	}
	fmt.Println("notified:", <-hangups)
	var missing *mpi.Status
	return fmt.Errorf("read %d through a nil pointer", missing.Tag)
}

// idle has rank 1 wait, first to receive and then to send, and checks that this costs it no CPU.
func idle(world *mpi.Comm) error {
	const pause = 150 * time.Millisecond
	data := mpi.Slice(make([]byte, 1<<20))
	if err := ring(world); err != nil {
		return err
	}
	if world.Rank() == 0 {
		time.Sleep(pause)
		err := world.Send(mpi.Buffer{}, 1, 0)
		time.Sleep(pause)
		_, recvErr := world.Recv(data, 1, 0)
		return errors.Join(err, recvErr)
	}
	before := cpuTime()
	_, err := world.Recv(data, 0, 0)
	err = errors.Join(err, world.Send(data, 0, 0))
	if used := cpuTime() - before; used > pause/2 {
		return fmt.Errorf("waiting for %v took %v of CPU time", 2*pause, used)
	}
	return err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail with these arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// stale sends to a communicator that its receiver has freed, behind a message that is still wanted.
func stale(world *mpi.Comm) error {
	freed, err := world.Dup()
	if err != nil {
		return err
	}
	if world.Rank() == 1 {
		err := errors.Join(freed.Free(), world.Barrier(), world.Barrier())
		_, recvErr := world.Recv(mpi.Buffer{}, 0, 0)
		return errors.Join(err, recvErr)
	}
	err = errors.Join(world.Barrier(), world.Send(mpi.Buffer{}, 1, 0))
	for _, size := range []int{0, 20_000, 1 << 20} {
		data := mpi.Slice(make([]byte, size))
		err = errors.Join(err, freed.Send(data, 1, 0), freed.Ssend(data, 1, 0))
	}
	return errors.Join(err, world.Barrier())
}

// die kills rank 1 while the others wait for it.
func die(world *mpi.Comm) error {
	if world.Rank() == 1 {
		if _, err := world.Probe(context.Background(), 0, 0); err != nil {
			return err
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return world.Ssend(mpi.Slice(make([]byte, 1<<20)), 1, 0)
}
