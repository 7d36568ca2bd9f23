package pmi

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

// copyFromWrapper takes the socket of srun or Hydra from the ancestor that still has it. The kernel
// allows that only to a process that may trace the ancestor.
func copyFromWrapper(environ proc.Environ) ([]int, error) {
	// The rank's first process has the launcher's socket. A later one may have reused the number.
	first, number := 0, environ.Number("PMI_FD")
	for pid := os.Getppid(); pid > 1; pid = proc.Parent(pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		theirs := proc.Environ(strings.Split(string(text), "\x00"))
		if theirs.Number("PMI_FD") != number || theirs.Get("PMI_RANK") != environ.Get("PMI_RANK") {
			break
		}
		first = pid
	}
	if first == 0 {
		return nil, errors.New("no parent process has it")
	}
	pidFD, err := unix.PidfdOpen(first, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidFD)
	fd, err := unix.PidfdGetfd(pidFD, number, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_getfd", err)
	}
	if !pmi1.IsSocket(fd) {
		unix.Close(fd)
		return nil, errors.New("the wrapper has closed its own too")
	}
	return []int{fd}, nil
}
