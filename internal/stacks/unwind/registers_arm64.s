#include "textflag.h"

// func stripSignature(address uint64) uint64
TEXT ·stripSignature(SB), NOSPLIT|NOFRAME, $0-16
	MOVD	R30, R1
	MOVD	address+0(FP), R30
	HINT	$7 // XPACLRI, which does nothing on a processor without pointer authentication
	MOVD	R30, ret+8(FP)
	MOVD	R1, R30
	RET
