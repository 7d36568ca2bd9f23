package main

import (
	"bytes"
	"fmt"
	"strings"
)

var neon = target{
	name: "NEON",
	arch: "arm64",
	// NEON cannot multiply 64-bit integers, and a complex product fills a vector by itself.
	supports: func(k kernel) bool {
		return k.op != prod || k.class == floating || k.isInteger() && k.lane < lane64
	},
	assemble: assembleNEON,
}

const neonWidth = 16

// A neonOp is an instruction on three 128-bit registers. Go's assembler lacks many of them, so all
// are written as words, in the encodings of the Arm Architecture Reference Manual.
type neonOp struct {
	mnemonic string
	encoding uint32 // The registers and the lane are left as zero.
	sizeMask uint32 // It says which of the lane's two bits the instruction takes, from bit 22 on.
}

var (
	vADD   = neonOp{"add", 0x4e208400, 3}
	vSUB   = neonOp{"sub", 0x6e208400, 3}
	vMUL   = neonOp{"mul", 0x4e209c00, 3}
	vSMAX  = neonOp{"smax", 0x4e206400, 3}
	vSMIN  = neonOp{"smin", 0x4e206c00, 3}
	vUMAX  = neonOp{"umax", 0x6e206400, 3}
	vUMIN  = neonOp{"umin", 0x6e206c00, 3}
	vCMGT  = neonOp{"cmgt", 0x4e203400, 3}
	vCMHI  = neonOp{"cmhi", 0x6e203400, 3}
	vCMTST = neonOp{"cmtst", 0x4e208c00, 3}
	vFADD  = neonOp{"fadd", 0x4e20d400, 1}
	vFMUL  = neonOp{"fmul", 0x6e20dc00, 1}
	vFMAX  = neonOp{"fmax", 0x4e20f400, 1}
	vFMIN  = neonOp{"fmin", 0x4ea0f400, 1}
	vFCMEQ = neonOp{"fcmeq", 0x4e20e400, 1}
	vAND   = neonOp{"and", 0x4e201c00, 0}
	vORR   = neonOp{"orr", 0x4ea01c00, 0}
	vORN   = neonOp{"orn", 0x4ee01c00, 0}
	vEOR   = neonOp{"eor", 0x6e201c00, 0}
	vBIT   = neonOp{"bit", 0x6ea01c00, 0}
	vBIF   = neonOp{"bif", 0x6ee01c00, 0}
)

// neonOps gives each operation's main instruction, by class.
var neonOps = map[class]map[operation]neonOp{
	floating: {sum: vFADD, prod: vFMUL, minimum: vFMIN, maximum: vFMAX},
	signed:   {minimum: vSMIN, maximum: vSMAX},
	unsigned: {
		sum: vADD, prod: vMUL, minimum: vUMIN, maximum: vUMAX,
		bitAnd: vAND, bitOr: vORR, bitXor: vEOR,
		logicalAnd: vAND, logicalOr: vORR, logicalXor: vEOR,
	},
}

// The vector registers: unroll of each operand, as many for scratch, and one that holds zero.
const (
	firstX       = 0
	firstY       = firstX + unroll
	firstScratch = firstY + unroll
	zeroRegister = firstScratch + unroll
)

func assembleNEON(kernels []kernel) ([]byte, error) {
	var text bytes.Buffer
	text.WriteString("#include \"textflag.h\"\n")
	for _, k := range kernels {
		arm64{&text, k}.function()
	}
	return text.Bytes(), nil
}

// An arm64 writes one kernel.
type arm64 struct {
	text *bytes.Buffer
	kernel
}

func (g arm64) line(format string, args ...any) { fmt.Fprintf(g.text, format+"\n", args...) }

func (g arm64) isLogical() bool { return g.op == logicalAnd || g.op == logicalOr || g.op == logicalXor }

func (g arm64) function() {
	g.line("\n// func %s(s span)", g.symbol("NEON"))
	g.line("TEXT ·%s(SB), NOSPLIT, $0-32", g.symbol("NEON"))
	g.line("\tMOVD s_dst+0(FP), R0")
	g.line("\tMOVD s_a+8(FP), R1")
	g.line("\tMOVD s_b+16(FP), R2")
	g.line("\tMOVD s_n+24(FP), R3")
	if g.isLogical() {
		g.emit(vEOR, zeroRegister, zeroRegister, zeroRegister)
	}
	g.loop("unrolled", unroll)
	g.loop("single", 1)
	g.line("\tRET")
}

func (g arm64) loop(label string, vectors int) {
	stride := vectors * neonWidth
	g.line("\tB %s_test", label)
	g.line("\n%s:", label)
	g.line("\tVLD1.P %d(R1), %s", stride, registerList(firstX, vectors))
	g.line("\tVLD1.P %d(R2), %s", stride, registerList(firstY, vectors))
	for i := range vectors {
		g.step(firstX+i, firstY+i, firstScratch+i)
	}
	g.line("\tVST1.P %s, %d(R0)", registerList(firstX, vectors), stride)
	g.line("\tSUB $%d, R3", stride)
	g.line("\n%s_test:", label)
	g.line("\tCMP $%d, R3", stride)
	g.line("\tBHS %s", label)
}

func registerList(first, count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("V%d.B16", first+i)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// step combines registers x and y into x.
func (g arm64) step(x, y, scratch int) {
	op := neonOps[g.class][g.op]
	switch {
	case g.class == floating: // FMIN and FMAX already treat NaN and zeros as Go does.
		g.emit(op, x, x, y)
		g.emit(vFCMEQ, scratch, x, x)
		g.emit(vORN, x, x, scratch) // A NaN becomes all ones.
	case g.isLogical():
		g.emit(vCMTST, x, x, x)
		g.emit(vCMTST, y, y, y)
		g.emit(op, x, x, y)
		g.emit(vSUB, x, zeroRegister, x) // This turns -1 into 1.
	case (g.op == minimum || g.op == maximum) && g.lane == lane64:
		g.emit(map[class]neonOp{signed: vCMGT, unsigned: vCMHI}[g.class], scratch, x, y)
		g.emit(map[operation]neonOp{minimum: vBIT, maximum: vBIF}[g.op], x, y, scratch)
	default:
		g.emit(op, x, x, y)
	}
}

// emit writes d = n op m.
func (g arm64) emit(op neonOp, d, n, m int) {
	word := op.encoding | (uint32(g.lane)&op.sizeMask)<<22 | uint32(m<<16|n<<5|d)
	shape := "16b"
	if op.sizeMask != 0 {
		shape = []string{"16b", "8h", "4s", "2d"}[g.lane]
	}
	g.line("\tWORD $%#08x // %s v%d.%s, v%d.%[4]s, v%[6]d.%[4]s", word, op.mnemonic, d, shape, n, m)
}
