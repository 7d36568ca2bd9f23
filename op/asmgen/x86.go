package main

import (
	"bytes"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// An x86Set is AVX2 or AVX-512 (F, BW and DQ). They share their loops and most of their steps.
type x86Set struct {
	name  string
	width int // It is a vector's size in bytes.
}

var (
	avx2   = x86Set{"AVX2", 32}
	avx512 = x86Set{"AVX512", 64}
)

func (s x86Set) target() target {
	return target{name: s.name, arch: "amd64", supports: func(kernel) bool { return true }, assemble: s.assemble}
}

func (s x86Set) assemble(kernels []kernel) ([]byte, error) {
	ctx := build.NewContext()
	for _, k := range kernels {
		x86{ctx, s, k}.function()
	}
	file, err := ctx.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, text, _ = bytes.Cut(text, []byte("\n\n")) // Our header replaces avo's.
	return text, err
}

// An x86 writes one kernel.
type x86 struct {
	*build.Context
	set x86Set
	kernel
}

func (g x86) function() {
	g.Function(g.symbol(g.set.name))
	g.Attributes(attr.NOSPLIT)
	g.SignatureExpr("func(s struct{ dst, a, b *byte; n int })")
	dst := g.Load(g.Param("s").Field("dst"), g.GP64())
	a := g.Load(g.Param("s").Field("a"), g.GP64())
	b := g.Load(g.Param("s").Field("b"), g.GP64())
	left := g.Load(g.Param("s").Field("n"), g.GP64())
	combine := g.prepare()

	loop := func(label string, vectors int) {
		stride := operand.U32(vectors * g.set.width)
		g.JMP(operand.LabelRef(label + "_test"))
		g.Label(label)
		for i := range vectors {
			x, y, offset := g.vector(), g.vector(), i*g.set.width
			g.VMOVUPS(operand.Mem{Base: a, Disp: offset}, x)
			g.VMOVUPS(operand.Mem{Base: b, Disp: offset}, y)
			g.VMOVUPS(combine(x, y), operand.Mem{Base: dst, Disp: offset})
		}
		for _, pointer := range []reg.Register{dst, a, b} {
			g.ADDQ(stride, pointer)
		}
		g.SUBQ(stride, left)
		g.Label(label + "_test")
		g.CMPQ(left, stride)
		g.JAE(operand.LabelRef(label))
	}
	loop("unrolled", unroll)
	loop("single", 1)
	g.VZEROUPPER()
	g.RET()
}

type vector = reg.VecVirtual

func (g x86) vector() vector {
	if g.set == avx512 {
		return g.ZMM()
	}
	return g.YMM()
}

type instruction = func(...operand.Op)

// do applies an instruction to sources in Go's order, which is the reverse of Intel's, and returns
// the new vector that holds the result.
func (g x86) do(i instruction, sources ...operand.Op) vector {
	result := g.vector()
	i(append(sources, result)...)
	return result
}

// byLane picks the form of an instruction for the kernel's lane. The last form is for 64 bits.
func (g x86) byLane(forms ...instruction) instruction {
	return forms[len(forms)-1-int(lane64-g.lane)]
}

// The PS forms of the bit operations have one name in both sets.
func (g x86) and(x, y vector) vector { return g.do(g.VANDPS, x, y) }
func (g x86) or(x, y vector) vector  { return g.do(g.VORPS, x, y) }
func (g x86) xor(x, y vector) vector { return g.do(g.VXORPS, x, y) }

func (g x86) zero() vector {
	v := g.vector()
	g.VPXOR(v.AsX(), v.AsX(), v.AsX()) // This clears the upper lanes too.
	return v
}

// equal returns all ones in the lanes where x and y are equal, and zero elsewhere.
func (g x86) equal(x, y vector) vector {
	compare := g.byLane(g.VPCMPEQB, g.VPCMPEQW, g.VPCMPEQD, g.VPCMPEQQ)
	if g.set == avx2 {
		return g.do(compare, x, y)
	}
	mask, result := g.K(), g.vector()
	compare(x, y, mask)
	[]func(k, v operand.Op){g.VPMOVM2B, g.VPMOVM2W, g.VPMOVM2D, g.VPMOVM2Q}[g.lane](mask, result)
	return result
}

// markNaNs returns v with all bits set in the lanes where x or y is a NaN.
func (g x86) markNaNs(v, x, y vector) vector {
	const unordered, allOnes = operand.U8(3), operand.U8(0xff)
	compare := g.byLane(g.VCMPPS, g.VCMPPD)
	if g.set == avx2 {
		return g.or(v, g.do(compare, unordered, x, y))
	}
	mask := g.K()
	compare(unordered, x, y, mask)
	g.byLane(g.VPTERNLOGD, g.VPTERNLOGQ)(allOnes, v, v, mask, v)
	return v
}

func (g x86) canonical(v vector) vector { return g.markNaNs(v, v, v) }
