package limits_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mem"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func init() {
	programs["sharing"] = func() { mpi.Main(shareEveryWay) }
	programs["confined"] = func() { mpi.Main(cycleInLittleSpace) }
}

// cycleWindow makes a window, checks that the ranks share it, and frees it.
func cycleWindow(world *mpi.Comm, size int) error {
	w, err := mpi.AllocWindow[byte](world, size)
	if err != nil {
		return err
	}
	before := w.Local()[size-1]
	if err := errors.Join(w.Fence(), w.Put([]byte{7}, (world.Rank()+1)%world.Size(), size-1), w.Fence()); err != nil {
		return err
	}
	if after := w.Local()[size-1]; before != 0 || after != 7 {
		return fmt.Errorf("the window held %d and then %d", before, after)
	}
	return w.Free()
}

func cycleHeap(world *mpi.Comm) error {
	pes, err := shmem.Open(world)
	if err != nil {
		return err
	}
	return pes.Close()
}

func shareEveryWay(_ context.Context, world *mpi.Comm) error {
	for range 4 { // enough to use a retired range again
		if err := cycleWindow(world, 256<<20); err != nil {
			return err
		}
	}
	return cycleHeap(world)
}

func TestSharedMemoryIsNoFile(t *testing.T) {
	if _, err := os.Stat("/proc/sysvipc/shm"); err != nil {
		testenv.Missing(t, "the kernel has no System V shared memory")
	}
	for blocks, ranks := range map[string]string{"100000": "12", "0": "2"} {
		t.Run(blocks, func(t *testing.T) {
			t.Parallel()
			testjob.Command{Args: []string{"sh", "-c", `ulimit -f "$0" && exec "$@"`, blocks,
				testjob.Build(t, "cmd/mpirun"), "--oversubscribe", "-np", ranks, testjob.Program(t, "sharing")}}.Run(t).OK()
		})
	}
}

func addressSpace() int {
	statm, _ := os.ReadFile("/proc/self/statm")
	pages, _ := strconv.Atoi(strings.Fields(string(statm))[0])
	return pages * os.Getpagesize()
}

func cycleInLittleSpace(_ context.Context, world *mpi.Comm) error {
	limit := uint64(addressSpace() + 2<<30)
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return err
	}
	for range 100 {
		if err := cycleWindow(world, 64<<20); err != nil {
			return err
		}
	}
	runtime.KeepAlive(make([]byte, 256<<20)) // the heap has room too
	for range 5 {
		// No two of these fit at once.
		if err := errors.Join(cycleWindow(world, 512<<20), cycleWindow(world, 513<<20), cycleHeap(world)); err != nil {
			return err
		}
		region, err := mem.Map(mem.Params{Length: 1 << 30, Flags: mem.Allocate | mem.NonBlock})
		if err := errors.Join(err, region.Unmap()); err != nil {
			return err
		}
	}
	if err := cycleWindow(world, 1<<30); err == nil || !strings.Contains(err.Error(), "ulimit -v") {
		return fmt.Errorf("a window past the limit gave %w", err)
	}
	return nil
}

func TestWindowsUnderALimitOnAddressSpace(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector's shadow memory would count")
	}
	// Each new thread would otherwise reserve an arena of the C library's.
	testjob.Mpirun(t, "--oversubscribe", "-np", "2", "-x", "MALLOC_ARENA_MAX=1", testjob.Program(t, "confined")).OK()
}
