package datatype

import (
	"math/bits"
	"reflect"
)

const (
	modulus = 1<<61 - 1
	radix   = 0x17ecca66a5cbc286 // It is a primitive root, so that no power within the size limit is 1.
)

// A signature is a polynomial hash of a sequence of basic kinds. Signatures concatenate without
// the sequences, so the hash does not depend on how a type was built. The zero value is the
// signature of nothing.
type signature struct {
	hash   uint64
	growth uint64 // It is radix^length - 1.
}

func signatureOf(kind reflect.Kind) signature { return signature{uint64(kind), radix - 1} }

func (s signature) then(next signature) signature {
	return signature{
		hash:   (mulMod(s.hash, next.growth) + s.hash + next.hash) % modulus,
		growth: (mulMod(s.growth, next.growth) + s.growth + next.growth) % modulus,
	}
}

func (s signature) times(count int) signature {
	var all signature
	for ; count > 0; count >>= 1 {
		if count&1 != 0 {
			all = all.then(s)
		}
		s = s.then(s)
	}
	return all
}

// commutes reports whether s.then(o) equals o.then(s), which is so exactly when both sequences
// are repetitions of one sequence.
func (s signature) commutes(o signature) bool {
	return mulMod(s.hash, o.growth) == mulMod(o.hash, s.growth)
}

func mulMod(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return (hi<<3 + lo>>61 + lo&modulus) % modulus
}
