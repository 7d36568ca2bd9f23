package ob1

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A key is a source and a tag. In a receive's key, either may be a wildcard.
type key uint64

func keyOf(source, tag int) key { return key(uint32(source))<<32 | key(uint32(tag)) }

func (k key) source() int { return int(int32(k >> 32)) }
func (k key) tag() int    { return int(int32(k)) }

// withoutDigest returns the part of a key that is matched.
func (k key) withoutDigest() key {
	if uint32(k) >= 1<<32+pml.MinCollectiveTag {
		return k &^ (1<<pml.DigestBits - 1)
	}
	return k
}

func (k key) status(bytes int) job.Status {
	return job.Status{Source: k.source(), Tag: k.tag(), Bytes: bytes}
}

// A pattern says which parts of a key are wildcards.
type pattern int

const (
	exact      pattern = 0
	wildSource pattern = 1
	wildTag    pattern = 2
	patterns           = 4
)

func (k key) pattern() (p pattern) {
	if k.source() == pml.AnySource {
		p |= wildSource
	}
	if k.tag() == pml.AnyTag {
		p |= wildTag
	}
	return p
}

// under returns the one key of a pattern that matches a message's key, if there is one.
func (k key) under(p pattern) (key, bool) {
	source, tag := k.source(), k.tag()
	if p&wildSource != 0 {
		source = pml.AnySource
	}
	if p&wildTag != 0 {
		return keyOf(source, pml.AnyTag), tag >= 0
	}
	return keyOf(source, tag), true
}

func (k key) covers(message key) bool {
	wild, ok := message.under(k.pattern())
	return ok && wild == k
}
