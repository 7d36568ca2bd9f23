package mem_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/mem"
)

func residentPages(t *testing.T, r *mem.Region) (count int) {
	states := make([]byte, len(r.Bytes())/page)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, r.Address(), uintptr(len(r.Bytes())), uintptr(unsafe.Pointer(&states[0])))
	require.Zero(t, errno)
	for _, state := range states {
		count += int(state & 1)
	}
	return count
}

func TestNonBlockLeavesPagesUntouched(t *testing.T) {
	require.Equal(t, 16, residentPages(t, mustMap(t, mem.Params{Length: 16 * page, Flags: mem.Allocate})))

	// The region lies in a hole, so that it cannot share a huge page with a neighbour.
	lazy := mustMap(t, mem.Params{Length: 16 * page, Address: freeAddress(t), Flags: mem.Allocate | mem.NonBlock})
	require.Zero(t, residentPages(t, lazy))
	lazy.Bytes()[0] = 1
	require.Positive(t, residentPages(t, lazy))
}
