package bootstrap

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// copyFromWrapper takes the socket of srun or Hydra from the ancestor that still has it. The kernel
// allows that only to a process that may trace the ancestor.
func copyFromWrapper(env environment, fds []int) ([]int, error) {
	// The rank's first process has the launcher's socket. A later one may have reused the number.
	first := 0
	for pid := os.Getppid(); pid > 1; pid = parentOf(pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		theirs := environment(strings.Split(string(text), "\x00"))
		if theirs.number("PMI_FD") != fds[0] || theirs.get("PMI_RANK") != env.get("PMI_RANK") {
			break
		}
		first = pid
	}
	if first == 0 || len(fds) > 1 {
		return nil, errors.New("no parent process has it")
	}
	pidFD, err := unix.PidfdOpen(first, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidFD)
	fd, err := unix.PidfdGetfd(pidFD, fds[0], 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_getfd", err)
	}
	if !isSocket(fd) {
		unix.Close(fd)
		return nil, errors.New("the wrapper has closed its own too")
	}
	return []int{fd}, nil
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}
