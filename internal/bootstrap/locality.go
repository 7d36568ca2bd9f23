package bootstrap

import (
	"cmp"
	"os"
	"strconv"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A Placement is what a launcher says of a rank.
type Placement struct {
	Rank, Size  int
	Program     int    // It is negative if the launcher does not say.
	Node        int    // It is the launcher's number for the host.
	Host        string // It is the launcher's name for it, if it has one.
	LauncherPID int
}

// Locate adds what the system says, since a wrapper may have put the rank into a container. No one fact is
// enough: containers share a kernel's boot id, a namespace's number is unique only within a kernel, and cloned
// machines differ only by name.
func Locate(p Placement) Locality {
	name, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/net")
	p.Host = cmp.Or(p.Host, name, "localhost")
	return &locality{p, cpu.Kernel() + "/" + namespace + "/" + name}
}

type locality struct {
	placement Placement
	network   string
}

func (l *locality) Rank() int        { return l.placement.Rank }
func (l *locality) Size() int        { return l.placement.Size }
func (l *locality) Program() int     { return max(l.placement.Program, 0) }
func (l *locality) Network() string  { return l.network }
func (l *locality) Node() string     { return l.network + "/" + strconv.Itoa(l.placement.Node) }
func (l *locality) Host() string     { return l.placement.Host }
func (l *locality) LauncherPID() int { return l.placement.LauncherPID }
