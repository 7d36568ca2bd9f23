//go:build linux && !race

package tcp

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Every descriptor here is non-blocking, so a call lasts only as long as its copy. Pointers become
// integers only within the argument list of the system call, which keeps their memory in place.

// briefCopy is the most that a call may move without telling the Go scheduler. The collector waits
// for such a call; but telling costs time, and may wake the scheduler's monitor thread.
const briefCopy = 256 << 10

func result(n, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func iovecs(a, b []byte) [2]unix.Iovec {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: unsafe.SliceData(b)}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	return parts
}

// send sends a and then b, of which one may be empty.
func send(fd int, a, b []byte) (int, error) {
	if len(b) == 0 && len(a) <= briefCopy {
		return moved(result(syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
			uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), unix.MSG_NOSIGNAL, 0, 0)))
	}
	parts := iovecs(a, b)
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	return moved(result(syscall.Syscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)))
}

func receive(fd int, room []byte) (int, error) {
	if len(room) > briefCopy {
		return received(result(syscall.Syscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)), 0, 0, 0)))
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)), 0, 0, 0)
	if errno == unix.EAGAIN { // A rank that waits comes here in a loop.
		return 0, nil
	}
	return received(result(n, 0, errno))
}

func pollNow(fds []unix.PollFd) (int, error) {
	var now unix.Timespec
	return moved(result(syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&now)), 0, 0, 0)))
}
