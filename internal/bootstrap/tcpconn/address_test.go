package tcpconn

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// addresses reads pairs of an interface and a prefix.
func addresses(text string) (all []address) {
	words := strings.Fields(text)
	for i := 0; i < len(words); i += 2 {
		all = append(all, address{words[i], netip.MustParsePrefix(words[i+1])})
	}
	return all
}

func publishedBy(h Host) (addrs []netip.Addr) {
	for _, a := range h.published {
		addrs = append(addrs, a.Addr())
	}
	return addrs
}

func TestOrderOfAddresses(t *testing.T) {
	for name, tc := range map[string]struct {
		ours, theirs string
		filter       Filter // Only this host applies it.
		want         string
	}{
		"both have a bridge": {
			ours:   "lo 127.0.0.1/8 docker0 172.17.0.1/16 eth0 10.0.0.1/24",
			theirs: "lo 127.0.0.1/8 docker0 172.17.0.1/16 eth0 10.0.0.2/24",
			want:   "[10.0.0.2 172.17.0.1]",
		},
		"a bridge that we exclude is still ours": {
			ours:   "docker0 172.17.0.1/16 eth0 10.0.0.1/24",
			theirs: "docker0 172.17.0.1/16 eth0 10.9.0.2/24",
			filter: Filter{Entries: []string{"docker0"}, Exclude: true},
			want:   "[10.9.0.2 172.17.0.1]",
		},
		"a neighbour before a router, and then IPv4 first": {
			ours:   "eth0 10.0.0.1/24 ib0 fd01::1/64",
			theirs: "a fd02::2/64 b 10.5.0.2/24 c fd01::2/64 d 10.0.0.2/24",
			want:   "[10.0.0.2 fd01::2 10.5.0.2 fd02::2]",
		},
		"only the chosen interfaces make neighbours": {
			ours:   "eth0 10.0.0.1/24 ib0 10.1.0.1/24",
			theirs: "eth0 10.0.0.2/24 ib0 10.1.0.2/24",
			filter: Filter{Entries: []string{"ib0"}},
			want:   "[10.1.0.2 10.0.0.2]",
		},
		"no loopback, and no IPv6 link-local address": {
			ours:   "eth0 10.0.0.1/24",
			theirs: "lo 127.0.0.1/8 lo ::1/128 eth0 127.0.1.1/8 eth0 fe80::2/64 eth0 169.254.0.2/16",
			want:   "[169.254.0.2]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			theirs := publishedBy(newHost(addresses(tc.theirs), Filter{}))
			require.Equal(t, tc.want, fmt.Sprint(newHost(addresses(tc.ours), tc.filter).order(theirs)))
		})
	}
}

func TestFilter(t *testing.T) {
	all := addresses("lo 127.0.0.1/8 eth0 10.0.0.1/24 eth0 fd00::1/64 eth0:1 10.0.1.1/24 ib0 10.1.2.3/16 docker0 172.17.0.1/16")
	for _, tc := range []struct{ entries, included, excluded, unmatched string }{
		{"eth0", "[10.0.0.1 fd00::1]", "[10.0.1.1 10.1.2.3 172.17.0.1]", "[]"},
		{"eth*,eth9", "[10.0.0.1 fd00::1 10.0.1.1]", "[10.1.2.3 172.17.0.1]", "[eth9]"},
		{"lo,docker0", "[172.17.0.1]", "[10.0.0.1 fd00::1 10.0.1.1 10.1.2.3]", "[]"},
		{"10.1.9.9/16,10.0.0.1", "[10.0.0.1 10.1.2.3]", "[fd00::1 10.0.1.1 172.17.0.1]", "[]"},
		{"::/0,192.168.0.0/16", "[fd00::1]", "[10.0.0.1 10.0.1.1 10.1.2.3 172.17.0.1]", "[192.168.0.0/16]"},
		{"127.0.0.1/8,sppp", "[]", "[10.0.0.1 fd00::1 10.0.1.1 10.1.2.3 172.17.0.1]", "[sppp]"},
	} {
		entries := strings.Split(tc.entries, ",")
		require.NoError(t, CheckEntries(entries))
		h := newHost(all, Filter{Entries: entries})
		require.Equal(t, tc.included, fmt.Sprint(publishedBy(h)), tc.entries)
		require.Equal(t, tc.unmatched, fmt.Sprint(h.Unmatched(entries)), tc.entries)
		require.Equal(t, tc.excluded, fmt.Sprint(publishedBy(newHost(all, Filter{Entries: entries, Exclude: true}))), tc.entries)
	}
	both := newHost(all, Filter{Entries: []string{"eth*", "ib*"}}, Filter{Entries: []string{"10.0.0.0/16"}, Exclude: true})
	require.Equal(t, "[fd00::1 10.1.2.3]", fmt.Sprint(publishedBy(both)))
	for _, entry := range []string{"10.0.0.0/33", "10.0.0/24", "10.0.0", "10.0.0.256", "eth0/24", "eth[", "eth0 eth1"} {
		require.ErrorContains(t, CheckEntries([]string{"eth0", entry}), fmt.Sprintf("%q", entry))
	}
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{"eth0", "e*[0-9]", "10.0.0.0/8", "fe80::1%eth0", "::ffff:10.0.0.1/120", "\\"} {
		f.Add(seed, true)
	}
	all := addresses("lo 127.0.0.1/8 eth0 10.0.0.1/24 eth0 fe80::1/64")
	f.Fuzz(func(t *testing.T, entry string, exclude bool) {
		if CheckEntries([]string{entry}) == nil {
			published := publishedBy(newHost(all, Filter{Entries: []string{entry}, Exclude: exclude}))
			require.Subset(t, []netip.Addr{netip.MustParseAddr("10.0.0.1")}, published)
		}
	})
}

func TestContact(t *testing.T) {
	c := Contact{Port: 0x1234, Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.2")}}
	require.Equal(t, []byte{2, 0, 0x34, 0x12, 4, 10, 0, 0, 2}, c.Encode())

	_, err := DecodeContact([]byte{3, 0, 0, 0})
	require.ErrorContains(t, err, "version 3")
	_, err = DecodeContact([]byte{2, 0, 0, 0, 4, 127, 0, 0, 1})
	require.ErrorIs(t, err, errBadContact)
}

func FuzzContact(f *testing.F) {
	f.Add(Contact{Port: 1}.Encode())
	f.Add(Contact{Port: 65535, Addresses: publishedBy(newHost(addresses("a 10.0.0.1/8 b fd00::1/64"), Filter{}))}.Encode())
	f.Add(Contact{Key: make([]byte, 32)}.Encode())
	f.Add([]byte{2, 0, 0, 0, 255, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := DecodeContact(data); err == nil {
			require.Equal(t, data, c.Encode())
		}
	})
}
