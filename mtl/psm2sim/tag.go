package psm2sim

import (
	"math"

	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

// An envelope fills the words of a PSM2 tag as it does in Open MPI.
const (
	tagWord = iota
	sourceWord
	contextWord
)

const signBit = 1 << 31

func tagOf(e mtl.Envelope) psm2.Tag {
	return psm2.Tag{tagWord: uint32(e.Tag), sourceWord: uint32(e.Source), contextWord: e.Context}
}

func envelopeOf(t psm2.Tag) mtl.Envelope {
	return mtl.Envelope{Context: t[contextWord], Source: int(t[sourceWord]), Tag: int(int32(t[tagWord]))}
}

// matchOf names no peer, since the source is in the tag.
func matchOf(e mtl.Envelope, ignore mtl.Wildcards) psm2.Match {
	m := psm2.Match{Tag: tagOf(e), Selector: psm2.Tag{math.MaxUint32, math.MaxUint32, math.MaxUint32}}
	if ignore&mtl.AnySource != 0 {
		m.Selector[sourceWord] = 0
	}
	switch {
	case ignore&mtl.EveryTag != 0:
		m.Selector[tagWord] = 0
	case ignore&mtl.AnyTag != 0:
		m.Tag[tagWord], m.Selector[tagWord] = 0, signBit
	case ignore&mtl.AnyDigest != 0:
		m.Selector[tagWord] &^= 1<<mtl.DigestBits - 1
	}
	return m
}
