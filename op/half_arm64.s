//go:build !purego

#include "textflag.h"

// Each kernel widens its operands to two vectors of float32, combines those, and rounds. As in neon_arm64.s, what
// Go's assembler lacks is written as words: DO sets register d to n op m, and an op of one operand has 0 for m.
#define DO(op, d, n, m) WORD $(op | m<<16 | n<<5 | d)

// These work on 32-bit lanes.
#define vFADD 0x4e20d400
#define vFMUL 0x6e20dc00
#define vFMAX 0x4e20f400
#define vFMIN 0x4ea0f400
#define vFCMEQ 0x4e20e400
#define vUQADD 0x6ea00c00
#define vORN 0x4ee01c00

// These go between 32-bit lanes and the lower four of 16 bits, or with UPPER the other four.
#define vFCVTL 0x0e217800
#define vFCVTN 0x0e216800
#define vSHLL 0x2e613800
#define UPPER (1<<30)

// KERNEL is func name(s span). narrow packs V0 and V1 into V0, and has 0x7fff and 1 in the lanes of V6 and V7.
#define KERNEL(name, op, widen, narrow) \
TEXT name(SB), NOSPLIT, $0-32;    \
	MOVD   s_dst+0(FP), R0;   \
	MOVD   s_a+8(FP), R1;     \
	MOVD   s_b+16(FP), R2;    \
	MOVD   s_n+24(FP), R3;    \
	VMOVI  $255, V7.B16;      \
	VUSHR  $17, V7.S4, V6.S4; \
	VUSHR  $31, V7.S4, V7.S4; \
	B      test;              \
next:                             \
	VLD1.P 16(R1), [V2.B16];  \
	VLD1.P 16(R2), [V3.B16];  \
	COMBINE(op, widen, 0);       \
	COMBINE(op, widen|UPPER, 1); \
	narrow;                   \
	VST1.P [V0.B16], 16(R0);  \
	SUB    $16, R3;           \
test:                             \
	CMP    $16, R3;           \
	BHS    next;              \
	RET

// COMBINE sets x from one half of V2 and V3, and turns a NaN into all ones.
#define COMBINE(op, widen, x) \
	DO(widen, x, 2, 0);  \
	DO(widen, 4, 3, 0);  \
	DO(op, x, x, 4);     \
	DO(vFCMEQ, 4, x, x); \
	DO(vORN, x, x, 4)

#define TO_FLOAT16 \
	DO(vFCVTN, 0, 0, 0); \
	DO(vFCVTN|UPPER, 0, 1, 0)

// ROUND leaves the nearest BFloat16 in the upper half of each lane of v, whose number is x. The addition
// saturates, which keeps a NaN.
#define ROUND(v, x) \
	VUSHR $16, v, V4.S4;          \
	VAND  V7.B16, V4.B16, V4.B16; \
	VADD  V6.S4, V4.S4, V4.S4;    \
	DO(vUQADD, x, x, 4)

#define TO_BFLOAT16 \
	ROUND(V0.S4, 0); \
	ROUND(V1.S4, 1); \
	VUZP2 V1.H8, V0.H8, V0.H8

KERNEL(·sumFloat16NEON, vFADD, vFCVTL, TO_FLOAT16)
KERNEL(·prodFloat16NEON, vFMUL, vFCVTL, TO_FLOAT16)
KERNEL(·minFloat16NEON, vFMIN, vFCVTL, TO_FLOAT16)
KERNEL(·maxFloat16NEON, vFMAX, vFCVTL, TO_FLOAT16)

KERNEL(·sumBFloat16NEON, vFADD, vSHLL, TO_BFLOAT16)
KERNEL(·prodBFloat16NEON, vFMUL, vSHLL, TO_BFLOAT16)
KERNEL(·minBFloat16NEON, vFMIN, vSHLL, TO_BFLOAT16)
KERNEL(·maxBFloat16NEON, vFMAX, vSHLL, TO_BFLOAT16)
