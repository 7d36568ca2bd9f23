package plm

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/sys/container"
)

// IsLocal reports whether a name or address is this machine's own.
func IsLocal(name string) bool { return thisMachine().isCalled(name) }

// An identity is what a machine knows of its own names.
type identity struct {
	hostname  string
	addresses []netip.Addr
	listed    map[string][]netip.Addr // These come from /etc/hosts.
	resolve   func(name string) []netip.Addr
}

var thisMachine = sync.OnceValue(func() identity {
	hostname, _ := os.Hostname()
	hosts, _ := os.ReadFile("/etc/hosts")
	id := identity{hostname: strings.ToLower(hostname), listed: parseHosts(string(hosts)), resolve: resolve}
	blocks, _ := net.InterfaceAddrs()
	for _, block := range blocks {
		if prefix, err := netip.ParsePrefix(block.String()); err == nil {
			id.addresses = append(id.addresses, prefix.Addr())
		}
	}
	return id
})

// isCalled asks a name server only about the host name with a domain added, which may also be another
// site's host. Asking about every name would delay each launch, as many are known only to ssh.
func (id identity) isCalled(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return id.has(address)
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	short, _, _ := strings.Cut(name, ".")
	ownShort, _, _ := strings.Cut(id.hostname, ".")
	if short == "localhost" || name == id.hostname || name == ownShort {
		return true
	}
	addresses := id.listed[name]
	if addresses == nil && short == id.hostname {
		if addresses = id.resolve(name); addresses == nil {
			return true
		}
	}
	return slices.ContainsFunc(addresses, id.has)
}

func (id identity) has(address netip.Addr) bool {
	return address.IsLoopback() || slices.Contains(id.addresses, address.Unmap().WithZone(""))
}

func parseHosts(text string) map[string][]netip.Addr {
	listed := map[string][]netip.Addr{}
	for line := range strings.Lines(strings.ToLower(text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 {
			if address, err := netip.ParseAddr(words[0]); err == nil {
				for _, name := range words[1:] {
					listed[name] = append(listed[name], address)
				}
			}
		}
	}
	return listed
}

// resolved keeps each answer, so that planning and launching agree.
var resolved container.SyncMap[string, func() []netip.Addr]

func resolve(name string) []netip.Addr {
	lookUp, _ := resolved.LoadOrStore(name, sync.OnceValue(func() []netip.Addr {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		return addresses
	}))
	return lookUp()
}
