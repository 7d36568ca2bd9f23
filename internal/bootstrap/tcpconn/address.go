package tcpconn

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Loopback is where the ranks of one host reach each other.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// An address is one that a network interface has, with the length of its subnet's prefix.
type address struct {
	device string
	netip.Prefix
}

// A Filter chooses among a host's addresses. Each entry is an interface's name, which may hold the
// wildcards of path.Match, an address, or a CIDR block. The zero Filter allows all.
type Filter struct {
	Entries []string
	Exclude bool   // The entries are the ones to leave out.
	Name    string // Messages call the setting by this name.
}

// CheckEntries reports the first entry that cannot stand in a Filter.
func CheckEntries(entries []string) error {
	for _, entry := range entries {
		if _, isBlock := parseBlock(entry); isBlock {
			continue
		}
		_, err := path.Match(entry, "")
		if err != nil || strings.ContainsAny(entry, "/ \t") || strings.Trim(entry, "0123456789.") == "" {
			return fmt.Errorf("%q is neither an interface (eth0, ib*) nor a block of addresses (10.1.0.0/16)", entry)
		}
	}
	return nil
}

func parseBlock(entry string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(entry); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	block, err := netip.ParsePrefix(entry)
	return block, err == nil
}

func (a address) matches(entry string) bool {
	if block, isBlock := parseBlock(entry); isBlock {
		return block.Contains(a.Addr())
	}
	matched, _ := path.Match(entry, a.device) // A bad pattern matches nothing.
	return matched
}

// reachesOtherHosts leaves out IPv6's link-local addresses too, which mean nothing without the name
// of an interface on the host that dials.
func reachesOtherHosts(a netip.Addr) bool {
	return a.IsGlobalUnicast() || a.Is4() && a.IsLinkLocalUnicast()
}

// A Host is the addresses of this machine.
type Host struct {
	all       []address
	published []address // Other hosts are given these.
}

// ThisHost returns the machine, which publishes the addresses that all the filters allow.
func ThisHost(filters ...Filter) (Host, error) {
	all, err := localAddresses()
	return newHost(all, filters...), err
}

func newHost(all []address, filters ...Filter) Host {
	h := Host{all: all}
	for _, a := range all {
		refuses := func(f Filter) bool {
			return len(f.Entries) > 0 && slices.ContainsFunc(f.Entries, a.matches) == f.Exclude
		}
		if !slices.ContainsFunc(filters, refuses) && reachesOtherHosts(a.Addr()) && len(h.published) < maxAddresses {
			h.published = append(h.published, a)
		}
	}
	return h
}

// Reachable reports whether the host has any address to publish.
func (h Host) Reachable() bool { return len(h.published) > 0 }

// Targets returns where to find the owner of a contact, the best place first.
func (h Host) Targets(c Contact, sharesLoopback bool) (targets []net.Addr) {
	addresses := []netip.Addr{Loopback}
	if !sharesLoopback {
		addresses = h.order(c.Addresses)
	}
	for _, addr := range addresses {
		targets = append(targets, net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, c.Port)))
	}
	return targets
}

// Unmatched returns the entries that stand for none of the host's addresses.
func (h Host) Unmatched(entries []string) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		return slices.ContainsFunc(h.all, func(a address) bool { return a.matches(entry) })
	})
}

func includes(addresses []address, addr netip.Addr) bool {
	return slices.ContainsFunc(addresses, func(a address) bool { return a.Addr() == addr })
}

// order sorts another host's addresses, the most promising first: those on one of our subnets, those
// that need a router, and last those that we have too, as every host with a docker0 has 172.17.0.1.
// Among equals IPv4 comes first.
func (h Host) order(theirs []netip.Addr) []netip.Addr {
	const neighbour, routed, ours = 0, 1, 2
	distance := func(addr netip.Addr) int {
		switch {
		case includes(h.all, addr):
			return ours
		case slices.ContainsFunc(h.published, func(a address) bool { return a.Contains(addr) }):
			return neighbour
		}
		return routed
	}
	return slices.SortedStableFunc(slices.Values(theirs), func(a, b netip.Addr) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.BitLen(), b.BitLen()))
	})
}

func (h Host) String() string {
	var words []string
	for _, a := range h.all {
		words = append(words, fmt.Sprint(a.device, " ", a.Prefix))
	}
	return cmp.Or(strings.Join(words, ", "), "no address")
}

// localAddresses asks the interfaces that are up. The host's name plays no part, as it often
// resolves to a loopback address or to nothing.
func localAddresses() ([]address, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	var all []address
	for _, device := range devices {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := device.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", device.Name, err)
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				all = append(all, address{device.Name, prefix})
			}
		}
	}
	return all, nil
}
