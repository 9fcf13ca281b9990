#include "textflag.h"

TEXT leaf<>(SB), NOSPLIT|NOFRAME, $0-0
	BYTE $0x90 // a NOP, which the assembler would drop
	RET

TEXT ·callLeaf(SB), NOSPLIT, $0-0
	CALL leaf<>(SB)
	RET

TEXT ·leafAddress(SB), NOSPLIT, $0-8
	LEAQ leaf<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
