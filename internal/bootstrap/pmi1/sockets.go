package pmi1

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

// OneProgram explains why a launcher has hung up on a rank that joins.
const OneProgram = "it serves one MPI program a rank, so start each program with a command of its own"

// Variables are those by which a launcher offers PMI to one process.
var Variables = []string{"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE"}

// Offered reports whether a launcher offers PMI to a process with this environment.
func Offered(environ proc.Environ) bool {
	return environ.Get("PMI_FD") != "" || environ.Get("PMI_PORT") != ""
}

// TakeSockets takes over the socket PMI_FD, and after it those that more variables name. If a wrapper has closed
// them, as Python's subprocess does, regain gets them anew.
func TakeSockets(environ proc.Environ, regain func(proc.Environ) ([]int, error), more ...string) (sockets []*os.File, p bootstrap.Placement, err error) {
	fds := []int{environ.Number("PMI_FD")}
	for _, name := range more {
		fds = append(fds, environ.Number(name))
	}
	if !inherited(fds) {
		if fds, err = regain(environ); err != nil {
			return nil, p, fmt.Errorf("PMI_FD=%s is not the launcher's socket, so let the wrapper leave inherited descriptors open: %w",
				environ.Get("PMI_FD"), err)
		}
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
		if err := syscall.SetNonblock(fd, true); err != nil {
			return nil, p, fmt.Errorf("the launcher's socket: %w", err)
		}
		sockets = append(sockets, os.NewFile(uintptr(fd), "launcher"))
	}
	return sockets, bootstrap.Placement{Rank: environ.Number("PMI_RANK"), Size: environ.Number("PMI_SIZE"), LauncherPID: creator(fds[0])}, nil
}

// CheckRank refuses a rank that is not in the job.
func CheckRank(p bootstrap.Placement) error {
	if p.Rank < 0 || p.Rank >= p.Size {
		return fmt.Errorf("the launcher calls this process rank %d of %d: check PMI_RANK and PMI_SIZE", p.Rank, p.Size)
	}
	return nil
}

// inherited reports whether all are sockets that came through exec. One that the program has opened
// under the same number closes on exec.
func inherited(fds []int) bool {
	for _, fd := range fds {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 || !IsSocket(fd) {
			return false
		}
	}
	return true
}

// IsSocket reports whether fd is open, and a socket.
func IsSocket(fd int) bool {
	_, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE)
	return err == nil
}
