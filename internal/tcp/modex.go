package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/starling-mpi/starling/internal/bootstrap/tlspin"
)

// maxAddresses is how many addresses a rank publishes at most.
const maxAddresses = 64

// A modexEntry is what a rank publishes in the modex, the exchange of addresses at start-up: the version
// and the port in two bytes each, then its public key, if it has one, and each address, all after a byte
// that gives their length. The loopback address is implied.
type modexEntry struct {
	port      uint16
	key       []byte
	addresses []netip.Addr
}

var errBadModexEntry = errors.New("its published TCP address is damaged")

func (c modexEntry) encode() []byte {
	data := binary.LittleEndian.AppendUint16(nil, wireVersion)
	data = binary.LittleEndian.AppendUint16(data, c.port)
	if c.key != nil {
		data = append(append(data, byte(len(c.key))), c.key...)
	}
	for _, addr := range c.addresses {
		data = append(data, byte(addr.BitLen()/8))
		data = append(data, addr.AsSlice()...)
	}
	return data
}

func decodeModexEntry(data []byte) (modexEntry, error) {
	if len(data) < 4 {
		return modexEntry{}, errBadModexEntry
	}
	if version := binary.LittleEndian.Uint16(data); version != wireVersion {
		return modexEntry{}, versionError(version)
	}
	c := modexEntry{port: binary.LittleEndian.Uint16(data[2:])}
	rest := data[4:]
	if len(rest) > tlspin.PublicSize && rest[0] == tlspin.PublicSize {
		c.key, rest = rest[1:1+tlspin.PublicSize], rest[1+tlspin.PublicSize:]
	}
	for len(rest) > 0 {
		end := 1 + int(rest[0])
		if end > len(rest) || len(c.addresses) == maxAddresses {
			return modexEntry{}, errBadModexEntry
		}
		addr, ok := netip.AddrFromSlice(rest[1:end])
		if !ok || !reachesOtherHosts(addr) {
			return modexEntry{}, errBadModexEntry
		}
		c.addresses, rest = append(c.addresses, addr), rest[end:]
	}
	return c, nil
}

func versionError(theirs uint16) error {
	return fmt.Errorf("it speaks version %d of the TCP protocol and this rank version %d; build all ranks with one Starling",
		theirs, wireVersion)
}
