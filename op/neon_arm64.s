//go:build !purego

#include "textflag.h"

// Go's assembler lacks many of these instructions, so all are written as words, in the encodings of the Arm
// Architecture Reference Manual. DO sets register d to n op m, on 128 bits.
#define DO(op, d, n, m) WORD $(op | m<<16 | n<<5 | d)

// These take the size of an integer lane.
#define vADD 0x4e208400
#define vSUB 0x6e208400
#define vMUL 0x4e209c00
#define vSMAX 0x4e206400
#define vSMIN 0x4e206c00
#define vUMAX 0x6e206400
#define vUMIN 0x6e206c00
#define vCMGT 0x4e203400
#define vCMHI 0x6e203400
#define vCMTST 0x4e208c00

#define I8 (0<<22)
#define I16 (1<<22)
#define I32 (2<<22)
#define I64 (3<<22)

// These take the size of a floating-point lane.
#define vFADD 0x4e20d400
#define vFMUL 0x6e20dc00
#define vFMAX 0x4e20f400
#define vFMIN 0x4ea0f400
#define vFCMEQ 0x4e20e400

#define F32 (0<<22)
#define F64 (1<<22)

// These take no size.
#define vAND 0x4e201c00
#define vORR 0x4ea01c00
#define vORN 0x4ee01c00
#define vEOR 0x6e201c00
#define vBIT 0x6ea01c00
#define vBIF 0x6ee01c00

#define ZERO 12 // This register holds zero.

// KERNEL is func name(s span), which takes four vectors a turn, and then one. Each vector is loaded
// before its result is stored, so dst may be a or b. A step combines the registers x and y into x, and may
// overwrite y and t.
#define KERNEL(name, step, op, lane) \
TEXT name(SB), NOSPLIT, $0-32;                           \
	MOVD   s_dst+0(FP), R0;                          \
	MOVD   s_a+8(FP), R1;                            \
	MOVD   s_b+16(FP), R2;                           \
	MOVD   s_n+24(FP), R3;                           \
	DO(vEOR, ZERO, ZERO, ZERO);                      \
	B      unrolled_test;                            \
unrolled:                                                \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	step(op, lane, 0, 4, 8);                         \
	step(op, lane, 1, 5, 9);                         \
	step(op, lane, 2, 6, 10);                        \
	step(op, lane, 3, 7, 11);                        \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	SUB    $64, R3;                                  \
unrolled_test:                                           \
	CMP    $64, R3;                                  \
	BHS    unrolled;                                 \
	B      single_test;                              \
single:                                                  \
	VLD1.P 16(R1), [V0.B16];                         \
	VLD1.P 16(R2), [V4.B16];                         \
	step(op, lane, 0, 4, 8);                         \
	VST1.P [V0.B16], 16(R0);                         \
	SUB    $16, R3;                                  \
single_test:                                             \
	CMP    $16, R3;                                  \
	BHS    single;                                   \
	RET

#define PLAIN(op, lane, x, y, t) DO(op|lane, x, x, y)

// FLOAT also turns a NaN into all ones. FMIN and FMAX already treat NaNs and zeros as Go does.
#define FLOAT(op, lane, x, y, t) \
	DO(op|lane, x, x, y);     \
	DO(vFCMEQ|lane, t, x, x); \
	DO(vORN, x, x, t)

// LOGICAL works on masks, which are -1 or 0, and ends with a subtraction that makes 1 or 0.
#define LOGICAL(op, lane, x, y, t) \
	DO(vCMTST|lane, x, x, x); \
	DO(vCMTST|lane, y, y, y); \
	DO(op, x, x, y);          \
	DO(vSUB|lane, x, ZERO, x)

// There is no minimum or maximum of 64-bit integers, so these compare and select.
#define LESSER(greater, lane, x, y, t) DO(greater|lane, t, x, y); DO(vBIT, x, y, t)
#define GREATER(greater, lane, x, y, t) DO(greater|lane, t, x, y); DO(vBIF, x, y, t)

KERNEL(·sumUint8NEON, PLAIN, vADD, I8)
KERNEL(·sumUint16NEON, PLAIN, vADD, I16)
KERNEL(·sumUint32NEON, PLAIN, vADD, I32)
KERNEL(·sumUint64NEON, PLAIN, vADD, I64)
KERNEL(·sumFloat32NEON, FLOAT, vFADD, F32)
KERNEL(·sumFloat64NEON, FLOAT, vFADD, F64)

KERNEL(·prodUint8NEON, PLAIN, vMUL, I8)
KERNEL(·prodUint16NEON, PLAIN, vMUL, I16)
KERNEL(·prodUint32NEON, PLAIN, vMUL, I32)
KERNEL(·prodFloat32NEON, FLOAT, vFMUL, F32)
KERNEL(·prodFloat64NEON, FLOAT, vFMUL, F64)

KERNEL(·minInt8NEON, PLAIN, vSMIN, I8)
KERNEL(·minInt16NEON, PLAIN, vSMIN, I16)
KERNEL(·minInt32NEON, PLAIN, vSMIN, I32)
KERNEL(·minInt64NEON, LESSER, vCMGT, I64)
KERNEL(·minUint8NEON, PLAIN, vUMIN, I8)
KERNEL(·minUint16NEON, PLAIN, vUMIN, I16)
KERNEL(·minUint32NEON, PLAIN, vUMIN, I32)
KERNEL(·minUint64NEON, LESSER, vCMHI, I64)
KERNEL(·minFloat32NEON, FLOAT, vFMIN, F32)
KERNEL(·minFloat64NEON, FLOAT, vFMIN, F64)

KERNEL(·maxInt8NEON, PLAIN, vSMAX, I8)
KERNEL(·maxInt16NEON, PLAIN, vSMAX, I16)
KERNEL(·maxInt32NEON, PLAIN, vSMAX, I32)
KERNEL(·maxInt64NEON, GREATER, vCMGT, I64)
KERNEL(·maxUint8NEON, PLAIN, vUMAX, I8)
KERNEL(·maxUint16NEON, PLAIN, vUMAX, I16)
KERNEL(·maxUint32NEON, PLAIN, vUMAX, I32)
KERNEL(·maxUint64NEON, GREATER, vCMHI, I64)
KERNEL(·maxFloat32NEON, FLOAT, vFMAX, F32)
KERNEL(·maxFloat64NEON, FLOAT, vFMAX, F64)

KERNEL(·logicalAndUint8NEON, LOGICAL, vAND, I8)
KERNEL(·logicalAndUint16NEON, LOGICAL, vAND, I16)
KERNEL(·logicalAndUint32NEON, LOGICAL, vAND, I32)
KERNEL(·logicalAndUint64NEON, LOGICAL, vAND, I64)
KERNEL(·logicalOrUint8NEON, LOGICAL, vORR, I8)
KERNEL(·logicalOrUint16NEON, LOGICAL, vORR, I16)
KERNEL(·logicalOrUint32NEON, LOGICAL, vORR, I32)
KERNEL(·logicalOrUint64NEON, LOGICAL, vORR, I64)
KERNEL(·logicalXorUint8NEON, LOGICAL, vEOR, I8)
KERNEL(·logicalXorUint16NEON, LOGICAL, vEOR, I16)
KERNEL(·logicalXorUint32NEON, LOGICAL, vEOR, I32)
KERNEL(·logicalXorUint64NEON, LOGICAL, vEOR, I64)

KERNEL(·bitAndUint8NEON, PLAIN, vAND, 0)
KERNEL(·bitOrUint8NEON, PLAIN, vORR, 0)
KERNEL(·bitXorUint8NEON, PLAIN, vEOR, 0)
