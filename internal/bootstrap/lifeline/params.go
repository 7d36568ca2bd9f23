package lifeline

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/mca"
)

// StartLimit is how long Init waits for the other ranks.
var StartLimit = mca.Duration("pmi_start_timeout", time.Minute,
	"under srun or mpiexec, how long Init waits for the other ranks before it aborts the job").
	Range(time.Millisecond, 24*time.Hour)

const portsName = "oob_tcp_dynamic_ipv4_ports"

var (
	useLifelines = mca.Bool("pmi_lifeline", true,
		"under srun or mpiexec, connect the ranks in a ring, so that the death of one ends the job").Level(5)
	silenceLimit = mca.Duration("pmi_lifeline_timeout", 30*time.Second,
		"under srun or mpiexec, how long a host may be out of reach before the job is aborted").
		Range(4*time.Second, 24*time.Hour)

	includeInterfaces = mca.List("oob_tcp_if_include", nil,
		"interfaces or address blocks that lifelines may use under srun or mpiexec, such as ib*; empty allows all").
		Check(tcpconn.CheckEntries)
	excludeInterfaces = mca.List("oob_tcp_if_exclude", nil,
		"interfaces or address blocks that lifelines must not use").Check(tcpconn.CheckEntries)
	listenPorts = mca.String(portsName, "",
		"ports on which lifelines may listen, such as 5000-5100,6000; empty allows any").
		Check(func(list string) error { _, err := parsePorts(list); return err })
)

// parsePorts reads a list of ports and ranges. An empty one gives port 0, the kernel's choice.
func parsePorts(list string) ([]tcpconn.PortRange, error) {
	if list == "" {
		return []tcpconn.PortRange{{}}, nil
	}
	var ranges []tcpconn.PortRange
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(strings.TrimSpace(from))
		last, _ := strconv.Atoi(strings.TrimSpace(to))
		if first < 1 || last < first || last > 65535 {
			return nil, fmt.Errorf("%q is not a port or a range of ports from 1 to 65535", item)
		}
		ranges = append(ranges, tcpconn.PortRange{First: first, Count: last - first + 1, Name: portsName})
	}
	return ranges, nil
}
