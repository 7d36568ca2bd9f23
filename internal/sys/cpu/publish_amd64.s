//go:build !race

#include "textflag.h"

// Invariant: amd64 keeps stores in order, and a locked instruction keeps later loads behind them.
TEXT ·Publish(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	MOVQ v+8(FP), BX
	MOVQ BX, (AX)
	LOCK
	ORQ  $0, v+8(FP)
	RET

TEXT ·Release(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	MOVQ v+8(FP), BX
	MOVQ BX, (AX)
	RET
