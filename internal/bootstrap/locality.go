package bootstrap

import (
	"cmp"
	"os"
	"strings"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// A locality is where a rank runs.
type locality struct {
	network, node, host string
	launcherPID         int
}

func (p locality) Network() string  { return p.network }
func (p locality) Node() string     { return p.node }
func (p locality) Host() string     { return p.host }
func (p locality) LauncherPID() int { return p.launcherPID }

// locate finds the network and the host. No one fact is enough: containers share a kernel's boot
// id, a namespace's number is unique only within a kernel, and cloned machines differ only by name.
func locate(env environment) locality {
	name, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return locality{
		network: bootID() + "/" + namespace + "/" + name,
		host:    cmp.Or(env.get(frame.HostVar), env.get("SLURMD_NODENAME"), name, "localhost"),
	}
}

// bootID is empty where the kernel has none. os.ReadFile would take three times the system calls.
func bootID() string {
	fd, err := syscall.Open("/proc/sys/kernel/random/boot_id", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var id [64]byte
	n, _ := syscall.Read(fd, id[:])
	return strings.TrimSpace(string(id[:max(n, 0)]))
}
