package shmem_test

import (
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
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
		p.ok(all.Put([]int64{1}, p.next(), 0)) // which must not land in the next allocation
		p.ok(all.Free())
	}
}

func TestHeapCostsOnlyWhatIsTouched(t *testing.T) {
	needLinux(t)
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "1g")
	testfabric.Named("vader")[0].Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		p := open(t, c)
		for range 3 {
			s, ends := alloc[byte](p, 1<<30), []byte{1, 1}
			p.ok(s.GetStrided(ends, p.next(), 0, 1<<30-1))
			require.Equal(t, []byte{0, 0}, ends)
			p.ok(s.PutStrided([]byte{1, 1}, p.next(), 0, 1<<30-1))
			p.ok(s.Free())
		}
		kib, err := strconv.Atoi(processStatus(t, "VmHWM"))
		p.ok(err)
		require.Less(t, kib, 200<<10)
	})
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "needs Linux")
	}
}

// processStatus returns the first word of a field of /proc/self/status.
func processStatus(t *testing.T, field string) string {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	found := regexp.MustCompile(field + `:\s*(\S+)`).FindSubmatch(status)
	require.NotNil(t, found, field)
	return string(found[1])
}

func TestEmptyHeap(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "0")
	mixed.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		p := open(t, c)
		none := alloc[int](p, 0)
		p.ok(none.Get(nil, p.next(), 0))
		p.ok(shmem.Reduce(p.world.Team, none, none, mpi.Sum))
		require.ErrorContains(t, errorOf(shmem.NewMutex(p.world)), "raise SHMEM_SYMMETRIC_SIZE")
		p.ok(p.world.Close())
	})
}
