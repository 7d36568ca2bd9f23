package bootstrap

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// launcherSockets takes over the socket for PMI and, under mpirun, the one for frames. If a wrapper has
// closed them, as Python's subprocess does, it gets them anew.
func launcherSockets(env environment) ([]int, error) {
	fds := []int{env.number("PMI_FD")}
	if env.get(frame.ControlVar) != "" {
		fds = append(fds, env.number(frame.ControlVar))
	}
	if !inherited(fds) {
		var err error
		if address := env.get(frame.RejoinVar); address != "" {
			fds, err = rejoin(address)
		} else {
			fds, err = copyFromWrapper(env, fds)
		}
		if err != nil {
			return nil, fmt.Errorf("PMI_FD=%s is not the launcher's socket, so let the wrapper leave inherited descriptors open: %w",
				env.get("PMI_FD"), err)
		}
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
		if err := syscall.SetNonblock(fd, true); err != nil {
			return nil, fmt.Errorf("the launcher's socket: %w", err)
		}
	}
	return fds, nil
}

// inherited reports whether all are sockets that came through exec. One that the program has opened
// under the same number closes on exec.
func inherited(fds []int) bool {
	for _, fd := range fds {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 || !isSocket(fd) {
			return false
		}
	}
	return true
}

func isSocket(fd int) bool {
	_, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE)
	return err == nil
}

// rejoin asks mpirun for new sockets.
func rejoin(address string) ([]int, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	const sockets = 2
	rights := make([]byte, unix.CmsgSpace(4*sockets))
	_, length, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), rights) // A refusal carries no descriptors.
	if messages, _ := unix.ParseSocketControlMessage(rights[:max(length, 0)]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == sockets {
			return fds, nil
		}
	}
	return nil, errors.New("mpirun gives new ones only to a process that a rank has started, and " + oneProgram)
}
