// The loop and the steps that AVX2 and AVX-512 share. Operands are in Go's order, the reverse of Intel's.
//
// The file that includes this one defines:
//
//	WIDTH             a vector's size in bytes
//	A, B, R           the operands and the result of a step, which may overwrite A and B
//	T, U, V           scratch registers
//	ZERO, ONES        registers 6 and 7, which SET_MASKS fills
//	EQUALn(x, y, v)   sets each n-bit lane of v to all ones where x and y are equal, and to zero elsewhere
//	NANSn(x, y, v)    sets each n-bit lane of v to all ones where x or y is a NaN, and may overwrite U

// KERNEL is func name(s span), which takes four vectors a turn, and then one. Each vector is loaded
// before its result is stored, so dst may be a or b.
#define KERNEL(name, step) KERNEL_AFTER(name, NO_SETUP, step)
#define NO_SETUP

#define KERNEL_AFTER(name, setup, step) \
TEXT name(SB), NOSPLIT, $0-32; \
	MOVQ s_dst+0(FP), AX;  \
	MOVQ s_a+8(FP), CX;    \
	MOVQ s_b+16(FP), DX;   \
	MOVQ s_n+24(FP), BX;   \
	setup;                 \
	JMP  unrolled_test;    \
unrolled:                      \
	VECTOR(0, step);       \
	VECTOR(1, step);       \
	VECTOR(2, step);       \
	VECTOR(3, step);       \
	ADVANCE(4);            \
unrolled_test:                 \
	CMPQ BX, $(4*WIDTH);   \
	JAE  unrolled;         \
	JMP  single_test;      \
single:                        \
	VECTOR(0, step);       \
	ADVANCE(1);            \
single_test:                   \
	CMPQ BX, $WIDTH;       \
	JAE  single;           \
	VZEROUPPER;            \
	RET

#define VECTOR(i, step) \
	VMOVUPS (i*WIDTH)(CX), A; \
	VMOVUPS (i*WIDTH)(DX), B; \
	step;                     \
	VMOVUPS R, (i*WIDTH)(AX)

#define ADVANCE(vectors) \
	ADDQ $(vectors*WIDTH), AX; \
	ADDQ $(vectors*WIDTH), CX; \
	ADDQ $(vectors*WIDTH), DX; \
	SUBQ $(vectors*WIDTH), BX

// BY is the step that one instruction makes. The bit operations use their PS forms, which have one name in both sets.
#define BY(instruction) instruction A, B, R

// FLOAT_BY also gives every NaN the same bits, as the scalar loops do.
#define FLOAT_BY(instruction, nans) \
	BY(instruction); \
	nans(R, R, R)

// Of two zeros, MIN and MAX return a fixed operand whatever the signs, so EXTREME asks both ways round.
#define EXTREME(pick, merge, nans) \
	pick  A, B, R; \
	pick  B, A, T; \
	merge R, T, R; \
	nans(A, B, R)

// PROD_BYTES multiplies the even and the odd bytes as words.
#define PROD_BYTES \
	VPMULLW A, B, R;  \
	VPSLLW  $8, R, R; \
	VPSRLW  $8, R, R; \
	VPSRLW  $8, A, A; \
	VPSRLW  $8, B, B; \
	VPMULLW A, B, T;  \
	VPSLLW  $8, T, T; \
	VORPS   R, T, R

// MULTIPLY_COMPLEX sets v to x times y, in complex128, and overwrites x, y and V. It rounds each of the four
// products, as the scalar loop does: V gets (xr*yr, xr*yi), and x gets (xi*yi, xi*yr).
#define MULTIPLY_COMPLEX(x, y, v) \
	VPERMILPD $0x00, x, V; \
	VMULPD    V, y, V;     \
	VPERMILPD $0xff, x, x; \
	VPERMILPD $0x55, y, y; \
	VMULPD    x, y, x;     \
	VADDPD    x, V, y;     \
	VSUBPD    x, V, x;     \
	VSHUFPD   $0xaa, y, x, v

#define PROD_COMPLEX128 \
	MULTIPLY_COMPLEX(A, B, R); \
	NANS64(R, R, R)

// The logical steps work on masks, which are -1 or 0, and end with a subtraction that makes 0 or 1.
#define LOGICAL(name, step) KERNEL_AFTER(name, SET_MASKS, step)

// Clearing X6 clears all of ZERO.
#define SET_MASKS \
	VPXOR X6, X6, X6; \
	EQUAL64(ZERO, ZERO, ONES)

#define BOTH(equal, subtract) \
	equal(A, ZERO, A); \
	equal(B, ZERO, B); \
	VORPS    A, B, R;  \
	subtract ONES, R, R

#define EITHER(equal, subtract) \
	VORPS    A, B, R;  \
	equal(R, ZERO, R); \
	subtract ONES, R, R

#define JUST_ONE(equal, subtract) \
	equal(A, ZERO, A); \
	equal(B, ZERO, B); \
	VXORPS   A, B, R;  \
	subtract R, ZERO, R
