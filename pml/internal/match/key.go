// Package match holds the hash tables by which messages, receives and probes find each other.
package match

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Key is a source and a tag. In a receive's key, either may be a wildcard.
type Key uint64

// KeyOf makes a Key.
func KeyOf(source, tag int) Key { return Key(uint32(source))<<32 | Key(uint32(tag)) }

// Source returns the source.
func (k Key) Source() int { return int(int32(k >> 32)) }

// Tag returns the tag.
func (k Key) Tag() int { return int(int32(k)) }

// WithoutDigest returns the part of a key that is matched.
func (k Key) WithoutDigest() Key {
	if uint32(k) >= 1<<32+pml.MinCollectiveTag {
		return k &^ (1<<pml.DigestBits - 1)
	}
	return k
}

// Status describes a message with this key.
func (k Key) Status(bytes int) job.Status {
	return job.Status{Source: k.Source(), Tag: k.Tag(), Bytes: bytes}
}

// A Pattern says which parts of a key are wildcards.
type Pattern int

// Exact has no wildcard, and Patterns counts them all.
const (
	Exact      Pattern = 0
	wildSource Pattern = 1
	wildTag    Pattern = 2
	Patterns           = 4
)

// Pattern returns which parts of the key are wildcards.
func (k Key) Pattern() (p Pattern) {
	if k.Source() == pml.AnySource {
		p |= wildSource
	}
	if k.Tag() == pml.AnyTag {
		p |= wildTag
	}
	return p
}

// Under returns the one key of a pattern that matches a message's key, if there is one.
func (k Key) Under(p Pattern) (Key, bool) {
	source, tag := k.Source(), k.Tag()
	if p&wildSource != 0 {
		source = pml.AnySource
	}
	if p&wildTag != 0 {
		return KeyOf(source, pml.AnyTag), tag >= 0
	}
	return KeyOf(source, tag), true
}

// Covers reports whether a receive's key matches a message's. Neither has a digest.
func (k Key) Covers(message Key) bool {
	wild, ok := message.Under(k.Pattern())
	return ok && wild == k
}
