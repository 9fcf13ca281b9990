#include "textflag.h"

TEXT leaf<>(SB), NOSPLIT|NOFRAME, $0-0
	NOOP
	RET

TEXT ·callLeaf(SB), NOSPLIT, $16-0
	BL leaf<>(SB)
	RET

TEXT ·leafAddress(SB), NOSPLIT, $0-8
	MOVD $leaf<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
