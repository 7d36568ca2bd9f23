// Package exact adds floats without rounding, in a long accumulator: a fixed-point number wide enough for any sum
// of float64s. Its unit is the least of them, 2^-1074.
//
// To add a term to it takes shifts and three additions. So the significands of many terms are first added up in a bin
// for each sign and exponent, as in R. M. Neal's large superaccumulator.
package exact

import (
	"math"
	"math/bits"
	"slices"
	"sync"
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

	// To look at all bins costs as much as to do without them for this many terms. addFew has room for 2047.
	minBinnedTerms = 1024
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
	notFinite := false
	if len(terms) < minBinnedTerms {
		notFinite = addFew(s, terms)
	} else {
		fillBins(s, terms)
		notFinite = s.emptyBins()
	}
	if notFinite { // The digits are wrong then, and Round does not read them.
		for _, term := range terms {
			s.noteNotFinite(float64(term))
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

// scale returns the place of the last bit of a bin's terms, and their sign.
func scale(bin uint64) (place uint64, sign int64) {
	return max(bin&exponentMask, 1) - 1, 1 - 2*int64(bin/signBit)
}

func (s *Sum) noteNotFinite(term float64) {
	switch {
	case math.IsNaN(term):
		s.words[notANumber] = 1
	case math.IsInf(term, 1):
		s.words[positiveInf] = 1
	case math.IsInf(term, -1):
		s.words[negativeInf] = 1
	}
}

// addFew adds each term to two words, of which the upper takes up to 52 bits. It reports whether one was not finite.
func addFew[T ~float32 | ~float64](s *Sum, terms []T) (notFinite bool) {
	var highest uint64
	for _, term := range terms {
		bin, significand := split(float64(term))
		place, sign := scale(bin)
		amount, at, shift := sign*int64(significand), place/digitBits%64, place%digitBits // The 64 saves a check of bounds.
		s.words[at] += int64(uint32(amount << shift))
		s.words[at+1] += amount >> (digitBits - shift)
		highest = max(highest, place)
	}
	return highest == exponentMask-1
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

// emptyBins reports whether some term was not finite.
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

// empty moves a bin's amount to the digits.
func (s *Sum) empty(bin uint64) {
	place, sign := scale(bin)
	at := s.words[place/digitBits:][:3]
	high, low := bits.Mul64(s.bins[bin], 1<<(place%digitBits))
	at[0] += sign * int64(uint32(low))
	at[1] += sign * int64(low>>digitBits)
	at[2] += sign * int64(high)
	s.bins[bin] = 0
}

// carry returns the digits that are in use, from number first on. It leaves each below 2^32 and not negative, but
// for the top one, which has the sign.
func (s *Sum) carry() (used []int64, first int) {
	top := digits - 1
	for top > 0 && s.words[top]|s.words[top-1] == 0 {
		top--
	}
	for first < top && s.words[first] == 0 {
		first++
	}
	var carried int64
	for i, word := range s.words[first:top] {
		s.words[first+i], carried = int64(uint32(word+carried)), (word+carried)>>digitBits
	}
	s.words[top] += carried
	return s.words[first : top+1], first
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
	// This keeps the leading 63 bits, and sets the last if it drops any. The conversion to T then rounds as it would
	// the whole sum. A subnormal result is not rounded twice, as a sum that small is exact.
	used, first := s.carry()
	kept, exponent := int64(0), first*digitBits+unitExponent
	for _, digit := range slices.Backward(used) {
		room := min(bits.LeadingZeros64(uint64(kept^kept>>63))-1, digitBits)
		dropped := digitBits - room
		kept, exponent = kept<<room+digit>>dropped|min(digit&(1<<dropped-1), 1), exponent+dropped
	}
	return T(math.Ldexp(float64(T(kept)), exponent))
}
