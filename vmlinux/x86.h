/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The kernel types that depend on the processor: x86-64. */
#pragma once

#define NR_MMAP 9

/* Fixed by the ABI, so it needs no relocation. */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};
