/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Calling conventions of x86-64. */
#pragma once

enum calling_convention { REGISTER_ARGS = 6 };

static __always_inline void fill_slots(const struct pt_regs *regs, __u64 *slots)
{
	slots[SLOT_STACK_POINTER] = regs->sp;
	slots[1] = regs->di;
	slots[2] = regs->si;
	slots[3] = regs->dx;
	slots[4] = regs->cx;
	slots[5] = regs->r8;
	slots[6] = regs->r9;
}

/* Argument n, counted from 1, lies above the return address. */
static __always_inline __u64 stack_arg_address(__u64 entry_sp, __u32 n)
{
	return entry_sp + 8 * (n - REGISTER_ARGS);
}

static __always_inline __u64 return_address_at(__u64 entry_sp)
{
	__u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)entry_sp);
	return address;
}

static __always_inline __u64 return_address(const __u64 *slots)
{
	return return_address_at(slots[SLOT_STACK_POINTER]);
}

static __always_inline bool may_still_return_to(const __u64 *slots, __u64 entry_sp, __u64 address)
{
	return return_address_at(entry_sp) == address;
}

/* The return has popped its address. */
#define CALLER_SP(entry_sp) ((entry_sp) + 8)
#define ENTRY_SP(caller_sp) ((caller_sp) - 8)
#define INSTRUCTION_POINTER(regs) ((regs)->ip)
#define STACK_POINTER(regs) ((regs)->sp)
#define FRAME_POINTER(regs) ((regs)->bp)
#define RESULT(regs) ((regs)->ax)

#define SYSCALL_NUMBER(regs) ((regs)->orig_ax)
#define MMAP_ADDRESS(regs) ((regs)->di)
#define MMAP_LENGTH(regs) ((regs)->si)
#define MMAP_PROT(regs) ((regs)->dx)
#define MMAP_FLAGS(regs) ((regs)->r10)
#define MMAP_FD(regs) ((regs)->r8)
