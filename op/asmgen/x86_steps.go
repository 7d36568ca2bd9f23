package main

import "github.com/mmcloughlin/avo/operand"

// A step writes the instructions that combine two vectors, and returns the result.
type step func(x, y vector) vector

// prepare writes what the kernel does once, before its loops, and returns its step.
func (g x86) prepare() step {
	switch g.class {
	case floating:
		return g.floatStep
	case complexPair:
		if g.lane == lane32 {
			return g.prodComplex64
		}
		return func(x, y vector) vector { return g.canonical(g.prodComplex128(x, y)) }
	}
	switch g.op {
	case sum:
		return g.simply(g.byLane(g.VPADDB, g.VPADDW, g.VPADDD, g.VPADDQ))
	case prod:
		return g.prodIntegers
	case minimum, maximum:
		return g.prepareOrder()
	case bitAnd:
		return g.and
	case bitOr:
		return g.or
	case bitXor:
		return g.xor
	}
	return g.prepareLogical()
}

func (g x86) simply(i instruction) step {
	return func(x, y vector) vector { return g.do(i, x, y) }
}

func (g x86) floatStep(x, y vector) vector {
	switch g.op {
	case sum:
		return g.canonical(g.do(g.byLane(g.VADDPS, g.VADDPD), x, y))
	case prod:
		return g.canonical(g.do(g.byLane(g.VMULPS, g.VMULPD), x, y))
	}
	// Of two zeros, MIN and MAX return a fixed operand whatever the signs, so ask both ways round.
	pick, merge := g.byLane(g.VMINPS, g.VMINPD), g.or
	if g.op == maximum {
		pick, merge = g.byLane(g.VMAXPS, g.VMAXPD), g.and
	}
	return g.markNaNs(merge(g.do(pick, x, y), g.do(pick, y, x)), x, y)
}

// prodComplex128 rounds each of the four products, as the scalar loop does.
func (g x86) prodComplex128(x, y vector) vector {
	const evens, odds, swapped, evenThenOdd = operand.U8(0x00), operand.U8(0xff), operand.U8(0x55), operand.U8(0xaa)
	p := g.do(g.VMULPD, g.do(g.VPERMILPD, evens, x), y)                            // xr*yr, xr*yi
	q := g.do(g.VMULPD, g.do(g.VPERMILPD, odds, x), g.do(g.VPERMILPD, swapped, y)) // xi*yi, xi*yr
	return g.do(g.VSHUFPD, evenThenOdd, g.do(g.VADDPD, q, p), g.do(g.VSUBPD, q, p))
}

// prodComplex64 widens each half of the vectors, since Go multiplies complex64 in float64.
func (g x86) prodComplex64(x, y vector) vector {
	const upper = operand.U8(1)
	half := func(v vector) operand.Op { return v.AsY() }
	narrow, extract, insert := g.VCVTPD2PS, g.VEXTRACTF64X4, g.VINSERTF64X4
	if g.set == avx2 {
		half = func(v vector) operand.Op { return v.AsX() }
		narrow = g.VCVTPD2PSY
		extract = func(o ...operand.Op) { g.VEXTRACTF128(o[0], o[1], o[2]) }
		insert = func(o ...operand.Op) { g.VINSERTF128(o[0], o[1], o[2], o[3]) }
	}
	prodLower := func(x, y vector) vector {
		v := g.prodComplex128(g.do(g.VCVTPS2PD, half(x)), g.do(g.VCVTPS2PD, half(y)))
		narrow(v, half(v))
		return v
	}
	low := prodLower(x, y)
	extract(upper, x, half(x))
	extract(upper, y, half(y))
	return g.canonical(g.do(insert, upper, half(prodLower(x, y)), low))
}

func (g x86) prodIntegers(x, y vector) vector {
	switch {
	case g.lane == lane8: // The even and the odd bytes are each multiplied as words.
		const bits = operand.U8(8)
		even := g.do(g.VPSRLW, bits, g.do(g.VPSLLW, bits, g.do(g.VPMULLW, x, y)))
		odd := g.do(g.VPMULLW, g.do(g.VPSRLW, bits, x), g.do(g.VPSRLW, bits, y))
		return g.or(even, g.do(g.VPSLLW, bits, odd))
	case g.lane == lane64 && g.set == avx2: // This is long multiplication, in halves.
		const bits = operand.U8(32)
		cross := g.do(g.VPADDQ,
			g.do(g.VPMULUDQ, g.do(g.VPSRLQ, bits, x), y),
			g.do(g.VPMULUDQ, x, g.do(g.VPSRLQ, bits, y)))
		return g.do(g.VPADDQ, g.do(g.VPMULUDQ, x, y), g.do(g.VPSLLQ, bits, cross))
	}
	return g.do(g.byLane(g.VPMULLW, g.VPMULLD, g.VPMULLQ), x, y)
}

// prepareOrder is for the Min and Max of integers.
func (g x86) prepareOrder() step {
	switch {
	case g.lane == lane64 && g.set == avx2:
		return g.prepareBlend()
	case g.op == minimum && g.class == signed:
		return g.simply(g.byLane(g.VPMINSB, g.VPMINSW, g.VPMINSD, g.VPMINSQ))
	case g.op == minimum:
		return g.simply(g.byLane(g.VPMINUB, g.VPMINUW, g.VPMINUD, g.VPMINUQ))
	case g.class == signed:
		return g.simply(g.byLane(g.VPMAXSB, g.VPMAXSW, g.VPMAXSD, g.VPMAXSQ))
	}
	return g.simply(g.byLane(g.VPMAXUB, g.VPMAXUW, g.VPMAXUD, g.VPMAXUQ))
}

// prepareBlend orders 64-bit integers in AVX2, which has only a signed comparison for them.
func (g x86) prepareBlend() step {
	key := func(v vector) vector { return v }
	if g.class == unsigned {
		zero := g.zero()
		signBit := g.do(g.VPSLLQ, operand.U8(63), g.equal(zero, zero))
		key = func(v vector) vector { return g.xor(v, signBit) }
	}
	return func(x, y vector) vector {
		xGreater, result := g.do(g.VPCMPGTQ, key(y), key(x)), g.vector()
		if g.op == minimum {
			x, y = y, x
		}
		g.VBLENDVPD(xGreater, x, y, result)
		return result
	}
}

// prepareLogical works on masks, which are -1 or 0, and ends with a subtraction that makes 0 or 1.
func (g x86) prepareLogical() step {
	subtract := g.byLane(g.VPSUBB, g.VPSUBW, g.VPSUBD, g.VPSUBQ)
	zero := g.zero()
	isFalse := func(v vector) vector { return g.equal(v, zero) }
	if g.op == logicalXor {
		return func(x, y vector) vector { return g.do(subtract, g.xor(isFalse(x), isFalse(y)), zero) }
	}
	minusOne := isFalse(zero)
	if g.op == logicalAnd {
		return func(x, y vector) vector { return g.do(subtract, minusOne, g.or(isFalse(x), isFalse(y))) }
	}
	return func(x, y vector) vector { return g.do(subtract, minusOne, isFalse(g.or(x, y))) }
}
