package bootstrap

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/mca"
)

var (
	includeInterfaces = mca.List("oob_tcp_if_include", nil,
		"interfaces or CIDR blocks that lifelines may use under srun or mpiexec; empty allows all")
	excludeInterfaces = mca.List("oob_tcp_if_exclude", nil,
		"interfaces or CIDR blocks that lifelines must not use")
	lifelinePorts = mca.String("oob_tcp_dynamic_ipv4_ports", "",
		"ports on which lifelines may listen, such as 5000-5100,6000; empty allows any").
		Check(func(list string) error { _, err := parsePorts(list); return err })
)

type portRange struct{ first, last int }

// parsePorts reads a list of ports and ranges. An empty one gives port 0, the kernel's choice.
func parsePorts(list string) ([]portRange, error) {
	if list == "" {
		return []portRange{{}}, nil
	}
	var ranges []portRange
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
		ranges = append(ranges, portRange{first, last})
	}
	return ranges, nil
}

// listenRemote listens for a rank on another host, and returns the addresses that it should try.
func listenRemote(params *mca.Params) (net.Listener, []string, error) {
	ips, err := publicAddresses(includeInterfaces.In(params), excludeInterfaces.In(params))
	if err != nil {
		return nil, nil, err
	}
	ranges, err := parsePorts(lifelinePorts.In(params))
	for _, r := range ranges {
		for port := r.first; port <= r.last; port++ {
			var listener *net.TCPListener
			if listener, err = net.ListenTCP("tcp", &net.TCPAddr{Port: port}); err != nil {
				continue
			}
			bound := listener.Addr().(*net.TCPAddr).AddrPort().Port()
			var addresses []string
			for _, ip := range ips {
				addresses = append(addresses, netip.AddrPortFrom(ip, bound).String())
			}
			return listener, addresses, nil
		}
	}
	return nil, nil, err
}

// publicAddresses lists this host's addresses that another host might reach.
func publicAddresses(include, exclude []string) ([]netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, nic := range interfaces {
		addresses, _ := nic.Addrs() // An interface that has just gone has none.
		for _, address := range addresses {
			prefix, _ := netip.ParsePrefix(address.String())
			ip := prefix.Addr()
			names := func(entry string) bool {
				block, _ := netip.ParsePrefix(entry)
				return entry == nic.Name || block.Contains(ip)
			}
			wanted := (len(include) == 0 || slices.ContainsFunc(include, names)) && !slices.ContainsFunc(exclude, names)
			if wanted && nic.Flags&net.FlagUp != 0 && ip.IsGlobalUnicast() {
				ips = append(ips, ip)
			}
		}
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("this host has no address for other hosts that %s and %s allow",
			includeInterfaces.Name(), excludeInterfaces.Name())
	}
	return ips, nil
}
