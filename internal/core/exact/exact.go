// Package exact adds floats without rounding, in a long accumulator: a fixed-point number wide enough for any sum
// of float64s. Its unit is the least of them, 2^-1074.
//
// To add a term to it takes shifts and three additions. So the significands of many terms are first added up in a bin
// for each sign and exponent, as in R. M. Neal's large superaccumulator.
package exact

import (
	"math"
	"math/bits"
	"sync"

	"github.com/starling-mpi/starling/internal/sys/cast"
)

const (
	fractionBits = 52
	exponentMask = 0x7ff // It is also the exponent of infinities and NaNs.
	signBit      = 0x800 // It is above the exponent, in the index of a bin.
	unitExponent = -1074

	// A digit has 32 bits in a word of 64, so carries can wait for 2^31 additions, or for as many ranks.
	digitBits = 32
	// They cover the 2098 bits of a float64's range, and 64 more for the number of terms.
	digits = 68

	// To look at all bins costs as much as to do without them for this many terms.
	minBinnedTerms = 256
)

// These words follow the digits, and are not 0 if there is such a term.
const (
	positiveInf = digits + iota
	negativeInf
	notANumber
	words
)

// A Sum is a long accumulator.
type Sum struct {
	words [words]int64
	bins  [2 * signBit]uint64 // They are 0 between calls.
}

var pool = sync.Pool{New: func() any { return new(Sum) }}

// Of returns the sum of the terms.
func Of[T ~float32 | ~float64](terms []T) *Sum {
	s := pool.Get().(*Sum)
	clear(s.words[:])
	if len(terms) < minBinnedTerms {
		for _, term := range terms {
			s.addTerm(float64(term))
		}
	} else if fillBins(s, terms); s.emptyBins() {
		for _, term := range terms {
			if bin, _ := split(float64(term)); bin&exponentMask == exponentMask {
				s.addTerm(float64(term))
			}
		}
	}
	s.carry()
	return s
}

// Free lets a later call use s.
func (s *Sum) Free() { pool.Put(s) }

// Words returns s itself. To add those of several Sums, word by word, adds the Sums.
func (s *Sum) Words() []int64 { return s.words[:] }

// split has no branch, since zeros, which lack the leading 1, may come at random.
func split(term float64) (bin, significand uint64) {
	b := math.Float64bits(term)
	bin = b >> fractionBits
	leading := (bin&exponentMask + exponentMask) >> 11
	return bin, b&(1<<fractionBits-1) | leading<<fractionBits
}

func (s *Sum) addTerm(term float64) {
	switch bin, significand := split(term); {
	case bin&exponentMask != exponentMask:
		s.add(bin, significand)
	case math.IsNaN(term):
		s.words[notANumber] = 1
	default:
		s.words[positiveInf+bin/signBit] = 1
	}
}

func fillBins[T ~float32 | ~float64](s *Sum, terms []T) {
	for terms = fillWhileRoom(&s.bins, terms); len(terms) > 0; terms = fillWhileRoom(&s.bins, terms) {
		bin, _ := split(float64(terms[0]))
		s.empty(bin)
	}
}

// fillWhileRoom returns the terms from the first whose bin is too full. The time goes here, and without a call
// the loop keeps everything in registers.
func fillWhileRoom[T ~float32 | ~float64](bins *[2 * signBit]uint64, terms []T) []T {
	for i, term := range terms {
		bin, significand := split(float64(term))
		sum := bins[bin] + significand
		if sum < significand {
			return terms[i:]
		}
		bins[bin] = sum
	}
	return nil
}

// noBins is a group of empty bins. Most are, and one comparison passes them all.
var noBins [64]uint64

// emptyBins reports whether some term was not finite. Those are left out.
func (s *Sum) emptyBins() (notFinite bool) {
	notFinite = s.bins[exponentMask]|s.bins[signBit|exponentMask] != 0
	for first := 0; first < len(s.bins); first += len(noBins) {
		if group := (*[len(noBins)]uint64)(s.bins[first:]); *group != noBins {
			for i, amount := range group {
				if amount != 0 {
					s.empty(uint64(first + i))
				}
			}
		}
	}
	return notFinite
}

func (s *Sum) empty(bin uint64) {
	if bin&exponentMask != exponentMask {
		s.add(bin, s.bins[bin])
	}
	s.bins[bin] = 0
}

// add adds so many of the last places of a bin's terms.
func (s *Sum) add(bin, amount uint64) {
	place, sign := max(bin&exponentMask, 1)-1, 1-2*int64(bin/signBit)
	at := s.words[place/digitBits:][:3]
	high, low := bits.Mul64(amount, 1<<(place%digitBits))
	at[0] += sign * int64(uint32(low))
	at[1] += sign * int64(low>>digitBits)
	at[2] += sign * int64(high)
}

// carry leaves each digit below 2^32 and not negative, but for the top one, which has the sign.
func (s *Sum) carry() {
	for i := range digits - 1 {
		s.words[i+1] += s.words[i] >> digitBits
		s.words[i] &= 1<<digitBits - 1
	}
}

// Round returns the T that is nearest to s, or of two the even one. It spoils s.
func Round[T ~float32 | ~float64](s *Sum) T {
	switch up, down := s.words[positiveInf] != 0, s.words[negativeInf] != 0; {
	case s.words[notANumber] != 0 || up && down:
		return T(math.NaN())
	case up:
		return T(math.Inf(1))
	case down:
		return T(math.Inf(-1))
	}
	precision := 53
	if cast.SizeOf[T]() == 4 { // Subnormal float32s need no care, as a sum that small is exact.
		precision = 24
	}
	if s.carry(); s.words[digits-1] >= 0 {
		return T(s.round(precision))
	}
	for i := range digits {
		s.words[i] = -s.words[i]
	}
	s.carry()
	return T(-s.round(precision))
}

// round keeps so many leading bits of a sum that has been carried, and is not negative.
func (s *Sum) round(precision int) float64 {
	lowest, end := digits*digitBits, 0 // These bound the bits that are set.
	for i, digit := range s.words[:digits] {
		if digit != 0 {
			lowest, end = min(lowest, i*digitBits+bits.TrailingZeros64(uint64(digit))), i*digitBits+bits.Len64(uint64(digit))
		}
	}
	bit := func(place int) int64 { return s.words[place/digitBits] >> (place % digitBits) & 1 }
	last, kept := max(end-precision, 0), int64(0)
	for place := end - 1; place >= last; place-- {
		kept = kept<<1 | bit(place)
	}
	if half := last - 1; half >= 0 && bit(half) == 1 && (lowest < half || kept&1 == 1) {
		kept++
	}
	return math.Ldexp(float64(kept), last+unitExponent)
}
