package boot

import (
	"cmp"
	"os"
	"strings"

	"github.com/starling-mpi/starling/internal/boot/frame"
)

// A place is where a rank runs.
type place struct {
	network, node, host string
	ancestor            int
}

func (p place) Network() string { return p.network }
func (p place) Node() string    { return p.node }
func (p place) Host() string    { return p.host }
func (p place) Ancestor() int   { return p.ancestor }

// locate finds the network and the host. No one fact is enough: containers share a kernel's boot
// id, a namespace's number is unique only within a kernel, and cloned machines differ only by name.
func locate(env environment) place {
	name, _ := os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return place{
		network: strings.TrimSpace(string(bootID)) + "/" + namespace + "/" + name,
		host:    cmp.Or(env.get(frame.HostVar), env.get("SLURMD_NODENAME"), name, "localhost"),
	}
}
