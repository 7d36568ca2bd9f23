package shm

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	shmNoReserve = 0o10000
	shmRemap     = 0o40000
	// systemVMode marks a segment as Starling's by a bit that grants nothing without the right to read.
	systemVMode = 0o601

	systemVAdvice = "System V memory would not be needed with a higher ulimit -f"
)

func ipcNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/ipc") // A kernel without namespaces has none.
	return name
}

var removeOrphansOnce = sync.OnceFunc(removeOrphans)

// createSystemV marks its segment for removal at once. That then ends with its last mapping, and Linux lets
// others attach until then. It cannot be marked before it is mapped, so as little as possible comes between.
func createSystemV(size int) (m *Mapping, h Handle, err error) {
	removeOrphansOnce()
	h = Handle{FD: -1, Namespace: ipcNamespace()}
	if h.ID, err = unix.SysvShmGet(unix.IPC_PRIVATE, size, systemVMode|shmNoReserve); err != nil {
		return nil, h, fmt.Errorf("%w; %s, which is %d bytes", os.NewSyscallError("shmget", err), systemVAdvice, rlimit(unix.RLIMIT_FSIZE))
	}
	m, err = h.mapAnywhere(size)
	_, _ = unix.SysvShmCtl(h.ID, unix.IPC_RMID, nil) // Its owner may always do this.
	return m, h, err
}

// removeOrphans removes the segments of this user's ranks that were killed within createSystemV. They
// hold no memory, but the system has only so many ids.
func removeOrphans() {
	listing, _ := os.ReadFile("/proc/sysvipc/shm")
	for line := range strings.Lines(string(listing)) {
		var key, id, mode, size, creator, lastUser, attached, owner int
		_, err := fmt.Sscanf(line, "%d %d %o %d %d %d %d %d", &key, &id, &mode, &size, &creator, &lastUser, &attached, &owner)
		ours := err == nil && key == unix.IPC_PRIVATE && mode == systemVMode && owner == os.Geteuid()
		// A creator in another PID namespace is listed as 0.
		if ours && attached == 0 && creator > 0 && errors.Is(unix.Kill(creator, 0), unix.ESRCH) {
			_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // Another rank may have been quicker.
		}
	}
}
