#include "textflag.h"

// Each turn of a loop has twelve multiplications that do not wait for each other.

#define PAIR(product, sum) VPMADDUBSW Y14, Y15, product; VPADDW product, sum, sum

TEXT ·multiplyAVX2(SB), NOSPLIT, $0-8
	MOVQ turns+0(FP), CX
	VZEROALL

loop:
	PAIR(Y12, Y0); PAIR(Y13, Y1); PAIR(Y12, Y2); PAIR(Y13, Y3)
	PAIR(Y12, Y4); PAIR(Y13, Y5); PAIR(Y12, Y6); PAIR(Y13, Y7)
	PAIR(Y12, Y8); PAIR(Y13, Y9); PAIR(Y12, Y10); PAIR(Y13, Y11)
	DECQ CX
	JNZ  loop
	VZEROUPPER
	RET

#define DOT(sum) VPDPBUSD Z14, Z15, sum

TEXT ·multiplyVNNI(SB), NOSPLIT, $0-8
	MOVQ turns+0(FP), CX
	VZEROALL

loop:
	DOT(Z0); DOT(Z1); DOT(Z2); DOT(Z3); DOT(Z4); DOT(Z5)
	DOT(Z6); DOT(Z7); DOT(Z8); DOT(Z9); DOT(Z10); DOT(Z11)
	DECQ CX
	JNZ  loop
	VZEROUPPER
	RET
