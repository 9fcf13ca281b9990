/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The kernel types that depend on the processor: arm64. */
#pragma once

#define NR_MMAP 222

/* The kernel has kept these places since 4.14, so they need no relocation. */
struct pt_regs {
	unsigned long regs[31];
	unsigned long sp, pc, pstate, orig_x0;
	int syscallno;
};
