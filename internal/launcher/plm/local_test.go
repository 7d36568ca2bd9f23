package plm

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamesOfAMachine(t *testing.T) {
	own, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	id := identity{
		hostname:  "n",
		addresses: []netip.Addr{own, netip.MustParseAddr("fe80::1")},
		listed:    parseHosts("127.0.1.1 n.home.test\n192.0.2.1\tN-IB # m\n192.0.2.2 m n.away.test\n::1 ip6-localhost\n0.0.0.0 blocked\n"),
		resolve: func(name string) []netip.Addr {
			require.True(t, strings.HasPrefix(name, "n."), "the name server was asked about %s", name)
			return map[string][]netip.Addr{"n.east.test": {own}, "n.west.test": {other}}[name]
		},
	}
	for name := range strings.FieldsSeq(`localhost localhost.localdomain N 127.0.0.1 127.0.1.1 ::1 192.0.2.1 ::ffff:192.0.2.1 fe80::1%eth0
		n.home.test n.home.test. n-ib ip6-localhost n.east.test n.unknown.test`) {
		require.True(t, id.isCalled(name), name)
	}
	for name := range strings.FieldsSeq("m nn 192.0.2.2 n.away.test n.west.test blocked m.east.test") {
		require.False(t, id.isCalled(name), name)
	}
	id.hostname = "n.east.test"
	require.True(t, id.isCalled("n"))
	require.False(t, id.isCalled("n.unknown.test"))
}
