package tcpconn

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

// maxAddresses is how many addresses a rank publishes at most.
const maxAddresses = 64

// A Contact says how to reach a rank that listens.
type Contact struct {
	Port      uint16
	Key       []byte       // It is nil if the rank has none.
	Addresses []netip.Addr // The loopback address is implied.
}

var errBadContact = errors.New("its published TCP address is damaged")

// Encode returns the version and the port in two bytes each, then the key and each address, all after
// a byte that gives their length.
func (c Contact) Encode() []byte {
	data := binary.LittleEndian.AppendUint16(nil, wireVersion)
	data = binary.LittleEndian.AppendUint16(data, c.Port)
	if c.Key != nil {
		data = append(append(data, byte(len(c.Key))), c.Key...)
	}
	for _, addr := range c.Addresses {
		data = append(data, byte(addr.BitLen()/8))
		data = append(data, addr.AsSlice()...)
	}
	return data
}

// DecodeContact undoes Encode.
func DecodeContact(data []byte) (Contact, error) {
	if len(data) < 4 {
		return Contact{}, errBadContact
	}
	if version := binary.LittleEndian.Uint16(data); version != wireVersion {
		return Contact{}, versionError(version)
	}
	c := Contact{Port: binary.LittleEndian.Uint16(data[2:])}
	rest := data[4:]
	if len(rest) > ed25519.PublicKeySize && rest[0] == ed25519.PublicKeySize {
		c.Key, rest = rest[1:1+ed25519.PublicKeySize], rest[1+ed25519.PublicKeySize:]
	}
	for len(rest) > 0 {
		end := 1 + int(rest[0])
		if end > len(rest) || len(c.Addresses) == maxAddresses {
			return Contact{}, errBadContact
		}
		addr, ok := netip.AddrFromSlice(rest[1:end])
		if !ok || !reachesOtherHosts(addr) {
			return Contact{}, errBadContact
		}
		c.Addresses, rest = append(c.Addresses, addr), rest[end:]
	}
	return c, nil
}

func versionError(theirs uint16) error {
	return fmt.Errorf("it speaks version %d of the TCP protocol and this rank version %d; build all ranks with one Starling",
		theirs, wireVersion)
}
