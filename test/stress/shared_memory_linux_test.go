package stress

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mem"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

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

func shareEveryWay(world *mpi.Comm) error {
	for range 4 { // A retired range is then used again.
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
	for blocks, ranks := range map[int]int{100_000: 12, 0: 2} {
		t.Run(strconv.Itoa(blocks), func(t *testing.T) {
			t.Parallel()
			runJob(t, "sharing", ranks, under("-f", blocks)).OK()
		})
	}
}

func cycleInLittleSpace(world *mpi.Comm) error {
	limit := uint64(addressSpace() + 2<<30)
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return err
	}
	for range 100 {
		if err := cycleWindow(world, 64<<20); err != nil {
			return err
		}
	}
	runtime.KeepAlive(make([]byte, 256<<20)) // The heap has room too.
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
	if race.Enabled {
		t.Skip("the race detector's shadow memory would count")
	}
	// Each new thread would otherwise reserve an arena of the C library's.
	runJob(t, "confined", 2, nil, "-x", "MALLOC_ARENA_MAX=1").OK()
}

// bigWindow has each rank fill its neighbour's part of a shared window of 64 MiB.
func bigWindow(world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	window, err := mpi.AllocWindow[int32](world, 64<<20/4/size)
	if err != nil {
		return err
	}
	next := window.Shared((me + 1) % size)
	for i := range next {
		next[i] = int32(me + 1)
	}
	err = window.Fence()
	want := int32((me+size-1)%size + 1)
	fmt.Println(len(next)*4*size>>20, "MiB", !slices.ContainsFunc(window.Local(), func(n int32) bool { return n != want }))
	return errors.Join(err, checkedWork(world, 1))
}

// A library that keeps its shared memory in /dev/shm dies of SIGBUS here.
func TestWindowLargerThanAContainersSharedMemory(t *testing.T) {
	r := runJob(t, "bigWindow", 8, inNamespace(t, "mount", "mount -t tmpfs -o size=16m tmpfs /dev/shm")).OK()
	require.Equal(t, slices.Repeat([]string{"64 MiB true"}, 8), r.Lines())
}
