package onesided

import (
	"context"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// checkHeapIsReused needs an empty heap.
func checkHeapIsReused(p pe) {
	const n = heapSize / 8
	zeros := make([]int64, n)
	for range 2 {
		all := alloc[int64](p, n)
		same(p, zeros, all.Local(), "new memory")
		for _, err := range []error{errorOf(shmem.Alloc[byte](p.world, 1)), errorOf(shmem.Alloc[[1 << 30]int](p.world, math.MaxInt))} {
			require.ErrorContains(p, err, "raise SHMEM_SYMMETRIC_SIZE")
		}
		none := alloc[int64](p, 0)
		p.ok(none.Put(nil, p.next(), 0))
		p.ok(none.Free())

		p.ok(all.PutStrided(pattern(p.me, 64), p.next(), n/64-1, n/64))
		p.ok(p.world.Barrier())
		require.Equal(p, pattern(p.previous(), 64)[63], all.Local()[n-1])
		p.ok(all.Put([]int64{1}, p.next(), 0)) // This must not land in the next allocation.
		p.ok(all.Free())
	}
}

func TestHeapCostsOnlyWhatIsTouched(t *testing.T) {
	testenv.NeedLinux(t)
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "1g")
	testfabric.Named("vader")[0].Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		p := openPE(t, c)
		for range 3 {
			s, ends := alloc[byte](p, 1<<30), []byte{1, 1}
			p.ok(s.GetStrided(ends, p.next(), 0, 1<<30-1))
			require.Equal(t, []byte{0, 0}, ends)
			p.ok(s.PutStrided([]byte{1, 1}, p.next(), 0, 1<<30-1))
			p.ok(s.Free())
		}
		status, err := os.ReadFile("/proc/self/status")
		p.ok(err)
		kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
		p.ok(err)
		require.Less(t, kib, 200<<10)
	})
}

func TestEmptyHeap(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "0")
	mixed.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		p := openPE(t, c)
		none := alloc[int](p, 0)
		p.ok(none.Get(nil, p.next(), 0))
		p.ok(shmem.Reduce(p.world.Team, none, none, mpi.Sum))
		require.ErrorContains(t, errorOf(shmem.NewMutex(p.world)), "raise SHMEM_SYMMETRIC_SIZE")
		p.ok(p.world.Close())
	})
}

func overflow() {
	shmem.Main(func(_ context.Context, world *shmem.World) error { return errorOf(shmem.Alloc[byte](world, 2<<20)) })
}

func TestHeapSizeErrorsAreOneMessage(t *testing.T) {
	program := testjob.Program(t, "overflow")
	for setting, want := range map[string]string{
		"SHMEM_SYMMETRIC_HEAP_SIZE=1M": "raise SHMEM_SYMMETRIC_HEAP_SIZE",
		"SMA_SYMMETRIC_SIZE=lots":      `SMA_SYMMETRIC_SIZE="lots" is not a size`,
		"SHMEM_SYMMETRIC_SIZE=1024t":   "whose size SHMEM_SYMMETRIC_SIZE sets",
	} {
		r := oshrun(t, "-np 3 -x "+setting, program).Exits(1)
		require.Equal(t, 1, strings.Count(r.Stderr, want), r)
	}
	oshrun(t, "-np 3 -x SHMEM_SYMMETRIC_SIZE=2m", program).OK()

	for size, want := range map[string]string{"2m": "PE 1 has a heap of 2097152 bytes", "lots": `"lots" is not a size`} {
		oshrun(t, "-np 1", program, ":", "-np", "1", "env", "SHMEM_SYMMETRIC_SIZE="+size, program).Exits(1, want)
	}
}
