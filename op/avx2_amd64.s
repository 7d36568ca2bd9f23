//go:build !purego

#include "textflag.h"
#include "steps_amd64.h"

#define WIDTH 32

#define A Y0
#define B Y1
#define R Y2
#define T Y3
#define U Y4
#define V Y5
#define ZERO Y6
#define ONES Y7

#define EQUAL8(x, y, v) VPCMPEQB x, y, v
#define EQUAL16(x, y, v) VPCMPEQW x, y, v
#define EQUAL32(x, y, v) VPCMPEQD x, y, v
#define EQUAL64(x, y, v) VPCMPEQQ x, y, v

// The comparison 3 is "unordered".
#define NANS32(x, y, v) VCMPPS $3, x, y, U; VORPS v, U, v
#define NANS64(x, y, v) VCMPPD $3, x, y, U; VORPS v, U, v

// PROD_COMPLEX64 widens each half of the vectors, since Go multiplies complex64 in float64.
// X0 to X3 are the lower halves of A, B, R and T.
#define PROD_COMPLEX64 \
	VCVTPS2PD    X0, T;        \
	VCVTPS2PD    X1, U;        \
	MULTIPLY_COMPLEX(T, U, R); \
	VCVTPD2PSY   R, X2;        \
	VEXTRACTF128 $1, A, X0;    \
	VEXTRACTF128 $1, B, X1;    \
	VCVTPS2PD    X0, T;        \
	VCVTPS2PD    X1, U;        \
	MULTIPLY_COMPLEX(T, U, T); \
	VCVTPD2PSY   T, X3;        \
	VINSERTF128  $1, X3, R, R; \
	NANS32(R, R, R)

// AVX2 cannot multiply 64-bit integers, so this is long multiplication.
#define PROD_IN_HALVES \
	VPSRLQ   $32, A, T; \
	VPMULUDQ T, B, T;   \
	VPSRLQ   $32, B, U; \
	VPMULUDQ A, U, U;   \
	VPADDQ   T, U, T;   \
	VPMULUDQ A, B, R;   \
	VPSLLQ   $32, T, T; \
	VPADDQ   R, T, R

// Nor has it their minimum or maximum. These steps take x where A is greater than B, and y elsewhere.
#define SELECT_SIGNED(x, y) \
	VPCMPGTQ  B, A, T; \
	VBLENDVPD T, x, y, R

// The only comparison is signed, so both sign bits are flipped, by a mask in V.
#define SELECT_UNSIGNED(x, y) \
	VXORPS    B, V, U; \
	VXORPS    A, V, T; \
	VPCMPGTQ  U, T, T; \
	VBLENDVPD T, x, y, R

#define SET_SIGN_BIT \
	SET_MASKS; \
	VPSLLQ $63, ONES, V

KERNEL(·sumUint8AVX2, BY(VPADDB))
KERNEL(·sumUint16AVX2, BY(VPADDW))
KERNEL(·sumUint32AVX2, BY(VPADDD))
KERNEL(·sumUint64AVX2, BY(VPADDQ))
KERNEL(·sumFloat32AVX2, FLOAT_BY(VADDPS, NANS32))
KERNEL(·sumFloat64AVX2, FLOAT_BY(VADDPD, NANS64))

KERNEL(·prodUint8AVX2, PROD_BYTES)
KERNEL(·prodUint16AVX2, BY(VPMULLW))
KERNEL(·prodUint32AVX2, BY(VPMULLD))
KERNEL(·prodUint64AVX2, PROD_IN_HALVES)
KERNEL(·prodFloat32AVX2, FLOAT_BY(VMULPS, NANS32))
KERNEL(·prodFloat64AVX2, FLOAT_BY(VMULPD, NANS64))
KERNEL(·prodComplex64AVX2, PROD_COMPLEX64)
KERNEL(·prodComplex128AVX2, PROD_COMPLEX128)

KERNEL(·minInt8AVX2, BY(VPMINSB))
KERNEL(·minInt16AVX2, BY(VPMINSW))
KERNEL(·minInt32AVX2, BY(VPMINSD))
KERNEL(·minInt64AVX2, SELECT_SIGNED(B, A))
KERNEL(·minUint8AVX2, BY(VPMINUB))
KERNEL(·minUint16AVX2, BY(VPMINUW))
KERNEL(·minUint32AVX2, BY(VPMINUD))
KERNEL_AFTER(·minUint64AVX2, SET_SIGN_BIT, SELECT_UNSIGNED(B, A))
KERNEL(·minFloat32AVX2, EXTREME(VMINPS, VORPS, NANS32))
KERNEL(·minFloat64AVX2, EXTREME(VMINPD, VORPS, NANS64))

KERNEL(·maxInt8AVX2, BY(VPMAXSB))
KERNEL(·maxInt16AVX2, BY(VPMAXSW))
KERNEL(·maxInt32AVX2, BY(VPMAXSD))
KERNEL(·maxInt64AVX2, SELECT_SIGNED(A, B))
KERNEL(·maxUint8AVX2, BY(VPMAXUB))
KERNEL(·maxUint16AVX2, BY(VPMAXUW))
KERNEL(·maxUint32AVX2, BY(VPMAXUD))
KERNEL_AFTER(·maxUint64AVX2, SET_SIGN_BIT, SELECT_UNSIGNED(A, B))
KERNEL(·maxFloat32AVX2, EXTREME(VMAXPS, VANDPS, NANS32))
KERNEL(·maxFloat64AVX2, EXTREME(VMAXPD, VANDPS, NANS64))

LOGICAL(·logicalAndUint8AVX2, BOTH(EQUAL8, VPSUBB))
LOGICAL(·logicalAndUint16AVX2, BOTH(EQUAL16, VPSUBW))
LOGICAL(·logicalAndUint32AVX2, BOTH(EQUAL32, VPSUBD))
LOGICAL(·logicalAndUint64AVX2, BOTH(EQUAL64, VPSUBQ))
LOGICAL(·logicalOrUint8AVX2, EITHER(EQUAL8, VPSUBB))
LOGICAL(·logicalOrUint16AVX2, EITHER(EQUAL16, VPSUBW))
LOGICAL(·logicalOrUint32AVX2, EITHER(EQUAL32, VPSUBD))
LOGICAL(·logicalOrUint64AVX2, EITHER(EQUAL64, VPSUBQ))
LOGICAL(·logicalXorUint8AVX2, JUST_ONE(EQUAL8, VPSUBB))
LOGICAL(·logicalXorUint16AVX2, JUST_ONE(EQUAL16, VPSUBW))
LOGICAL(·logicalXorUint32AVX2, JUST_ONE(EQUAL32, VPSUBD))
LOGICAL(·logicalXorUint64AVX2, JUST_ONE(EQUAL64, VPSUBQ))

KERNEL(·bitAndUint8AVX2, BY(VANDPS))
KERNEL(·bitOrUint8AVX2, BY(VORPS))
KERNEL(·bitXorUint8AVX2, BY(VXORPS))
