/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Calling conventions of arm64. */
#pragma once

enum calling_convention { REGISTER_ARGS = 8 };

#define SLOT_LINK (REGISTER_ARGS + 1)

static __always_inline void fill_slots(const struct pt_regs *regs, __u64 *slots)
{
	slots[SLOT_STACK_POINTER] = regs->sp;
	slots[1] = regs->regs[0];
	slots[2] = regs->regs[1];
	slots[3] = regs->regs[2];
	slots[4] = regs->regs[3];
	slots[5] = regs->regs[4];
	slots[6] = regs->regs[5];
	slots[7] = regs->regs[6];
	slots[8] = regs->regs[7];
	slots[SLOT_LINK] = regs->regs[30];
}

/* Argument n is counted from 1. */
static __always_inline __u64 stack_arg_address(__u64 entry_sp, __u32 n)
{
	return entry_sp + 8 * (n - REGISTER_ARGS - 1);
}

/* Probes lie before the instruction that signs it. */
static __always_inline __u64 return_address(const __u64 *slots)
{
	return slots[SLOT_LINK];
}

/* A call that has gone deeper has put its return address where only it knows. */
static __always_inline bool may_still_return_to(const __u64 *slots, __u64 entry_sp, __u64 address)
{
	return entry_sp != slots[SLOT_STACK_POINTER] || slots[SLOT_LINK] == address;
}

#define CALLER_SP(entry_sp) (entry_sp)
#define ENTRY_SP(caller_sp) (caller_sp)
#define INSTRUCTION_POINTER(regs) ((regs)->pc)
#define STACK_POINTER(regs) ((regs)->sp)
#define FRAME_POINTER(r) ((r)->regs[29])
#define RESULT(r) ((r)->regs[0])

#define SYSCALL_NUMBER(regs) ((regs)->syscallno)
#define MMAP_ADDRESS(r) ((r)->regs[0])
#define MMAP_LENGTH(r) ((r)->regs[1])
#define MMAP_PROT(r) ((r)->regs[2])
#define MMAP_FLAGS(r) ((r)->regs[3])
#define MMAP_FD(r) ((r)->regs[4])
