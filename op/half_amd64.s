//go:build !purego

#include "textflag.h"
#include "steps_amd64.h"

// Each kernel widens its operands to two vectors of float32, takes that type's step on both, and rounds.

#define WIDTH 32

// X0, X1 and X2 are the lower halves of A, B and R.
#define A Y0
#define B Y1
#define R Y2
#define T Y3
#define U Y4

#define NANS32(x, y, v) VCMPPS $3, x, y, U; VORPS v, U, v

// The rounding mode 0 is to nearest even. A NaN of all ones stays so.
#define FLOAT16(step) \
	VEXTRACTF128 $1, A, X5; \
	VEXTRACTF128 $1, B, X6; \
	VCVTPH2PS    X0, A;     \
	VCVTPH2PS    X1, B;     \
	step;                   \
	VCVTPS2PH    $0, R, X7; \
	VCVTPH2PS    X5, A;     \
	VCVTPH2PS    X6, B;     \
	step;                   \
	VCVTPS2PH    $0, R, X2; \
	VINSERTF128  $1, X2, Y7, R

// The 32-bit lanes of these hold 0xffff0000, 0x7fff and 1.
#define UPPER Y8
#define BELOW_HALF Y9
#define ONE Y10

#define SET_CONSTANTS \
	VPCMPEQD T, T, T;            \
	VPSLLD   $16, T, UPPER;      \
	VPSRLD   $17, T, BELOW_HALF; \
	VPSRLD   $31, T, ONE

// ROUND leaves the nearest BFloat16 in the upper half of each lane of R. Only a NaN overflows the addition,
// and the maximum restores it.
#define ROUND \
	VPSRLD  $16, R, T;        \
	VPAND   ONE, T, T;        \
	VPADDD  BELOW_HALF, T, T; \
	VPADDD  R, T, T;          \
	VPMAXUD T, R, R

// BFLOAT16 takes the odd elements where they lie, and then the even ones.
#define BFLOAT16(step) \
	VPSLLD  $16, A, Y5;   \
	VPSLLD  $16, B, Y6;   \
	VPAND   UPPER, A, A;  \
	VPAND   UPPER, B, B;  \
	step;                 \
	ROUND;                \
	VPAND   UPPER, R, Y7; \
	VMOVDQA Y5, A;        \
	VMOVDQA Y6, B;        \
	step;                 \
	ROUND;                \
	VPSRLD  $16, R, R;    \
	VPOR    Y7, R, R

KERNEL(·sumFloat16AVX2, FLOAT16(FLOAT_BY(VADDPS, NANS32)))
KERNEL(·prodFloat16AVX2, FLOAT16(FLOAT_BY(VMULPS, NANS32)))
KERNEL(·minFloat16AVX2, FLOAT16(EXTREME(VMINPS, VORPS, NANS32)))
KERNEL(·maxFloat16AVX2, FLOAT16(EXTREME(VMAXPS, VANDPS, NANS32)))

KERNEL_AFTER(·sumBFloat16AVX2, SET_CONSTANTS, BFLOAT16(FLOAT_BY(VADDPS, NANS32)))
KERNEL_AFTER(·prodBFloat16AVX2, SET_CONSTANTS, BFLOAT16(FLOAT_BY(VMULPS, NANS32)))
KERNEL_AFTER(·minBFloat16AVX2, SET_CONSTANTS, BFLOAT16(EXTREME(VMINPS, VORPS, NANS32)))
KERNEL_AFTER(·maxBFloat16AVX2, SET_CONSTANTS, BFLOAT16(EXTREME(VMAXPS, VANDPS, NANS32)))
