package p2p

import (
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// refuse makes a system call fail in this process from now on, as a container's filter does.
func refuse(t *testing.T, call uint32, errno syscall.Errno) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // This loads the call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread() // The privilege is the thread's.
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, err := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if err != 0 {
		testenv.Missing(t, "seccomp filters: "+err.Error())
	}
}

func TestCopiesThatTheKernelRefuses(t *testing.T) {
	for _, tc := range []struct {
		name, way string
		call      uint32
		errno     syscall.Errno
		after     int // So many messages pass before the refusals begin.
	}{
		{"reads forbidden", "auto", unix.SYS_PROCESS_VM_READV, unix.EPERM, 0},
		{"reads missing", "read", unix.SYS_PROCESS_VM_READV, unix.ENOSYS, 0},
		{"writes forbidden", "split", unix.SYS_PROCESS_VM_WRITEV, unix.EPERM, 0},
		{"reads forbidden later", "split", unix.SYS_PROCESS_VM_READV, unix.EPERM, 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
				meet(t, world)
				for i := range 4 {
					if i == tc.after {
						refuse(t, tc.call, tc.errno)
					}
					if world.Rank() == i%2 {
						send(t, world, i, 8<<20, 1-i%2, 0)
					} else {
						expect(t, world, i, 8<<20, i%2, 0)
					}
				}
			}, mpi.WithParam("btl_vader_large_messages", tc.way))
		})
	}
}
