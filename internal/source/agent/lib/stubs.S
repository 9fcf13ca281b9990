/*
 * Each stub saves the arguments in a struct call and asks enter() where to go. It then either
 * jumps there, and leaves no trace on the stack, or calls it and tells leave() the result.
 * The functions that need to know their caller, dlopen and dlsym, are entered the same way.
 */
#include "frame.h"

#ifdef __x86_64__

.macro stub number
	mov $\number, %r11d
	jmp wrap
	.balign 16
.endm

.macro wrapper
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub $FRAME_BYTES, %rsp
	and $-16, %rsp
	.set at, FRAME_REGISTERS
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	mov %\register, at(%rsp)
	.set at, at + 8
	.endr
	mov %r11, FRAME_STUB(%rsp)
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps %xmm\n, FRAME_VECTORS + 16 * \n(%rsp)
	.endr

	mov %rsp, %rdi
	mov 8(%rbp), %rsi
	lea 16(%rbp), %rdx
	mov (%rbp), %rcx
	call enter
	mov %rax, %r11
	test %rdx, %rdx

	.set at, FRAME_REGISTERS
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	mov at(%rsp), %\register
	.set at, at + 8
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps FRAME_VECTORS + 16 * \n(%rsp), %xmm\n
	.endr
	jnz 1f
	.cfi_remember_state
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	jmp *%r11

1:	.cfi_restore_state
	call *%r11
wrapper_return:
	mov %rdx, FRAME_VECTORS + 32(%rsp)
	movaps %xmm0, FRAME_VECTORS(%rsp)
	movaps %xmm1, FRAME_VECTORS + 16(%rsp)
	mov %rsp, %rdi
	mov %rax, %rsi
	call leave_call
	mov FRAME_VECTORS + 32(%rsp), %rdx
	movaps FRAME_VECTORS(%rsp), %xmm0
	movaps FRAME_VECTORS + 16(%rsp), %xmm1
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
.endm

#else

.macro stub number
	mov x17, #\number
	b wrap
	.balign 16
.endm

.macro pairs operation
	\operation x0, x1, [sp, FRAME_REGISTERS]
	\operation x2, x3, [sp, FRAME_REGISTERS + 16]
	\operation x4, x5, [sp, FRAME_REGISTERS + 32]
	\operation x6, x7, [sp, FRAME_REGISTERS + 48]
	\operation x8, x17, [sp, FRAME_REGISTERS + 64]
	\operation q0, q1, [sp, FRAME_VECTORS]
	\operation q2, q3, [sp, FRAME_VECTORS + 32]
	\operation q4, q5, [sp, FRAME_VECTORS + 64]
	\operation q6, q7, [sp, FRAME_VECTORS + 96]
.endm

.macro pop_frame
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
.endm

.macro wrapper
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
	sub sp, sp, FRAME_BYTES
	pairs stp

	mov x0, sp
	mov x1, x30
	add x2, x29, 16
	ldr x3, [x29]
	bl enter
	mov x16, x0 /* a guarded function may be jumped to through this register */
	cmp x1, 0

	pairs ldp
	b.ne 1f
	.cfi_remember_state
	pop_frame
	br x16

1:	.cfi_restore_state
	blr x16
wrapper_return:
	stp q0, q1, [sp, FRAME_VECTORS]
	stp q2, q3, [sp, FRAME_VECTORS + 32]
	str x1, [sp, FRAME_VECTORS + 64]
	mov x1, x0
	mov x0, sp
	bl leave_call
	ldp q0, q1, [sp, FRAME_VECTORS]
	ldp q2, q3, [sp, FRAME_VECTORS + 32]
	ldr x1, [sp, FRAME_VECTORS + 64]
	pop_frame
	ret
.endm

#endif

.macro exported_stub name, number
	.globl \name
	.type \name, %function
\name:	stub \number
.endm

	.text
	.globl gpumemtop_stubs, wrapper_return
	.protected gpumemtop_stubs
	.hidden wrapper_return
	.type gpumemtop_stubs, %function
	.balign 16
gpumemtop_stubs:
	.cfi_startproc
	.set number, 0
	.rept STUB_COUNT
	stub number
	.set number, number + 1
	.endr
	exported_stub dlsym, STUB_DLSYM
	exported_stub dlvsym, STUB_DLVSYM
	exported_stub dlopen, STUB_DLOPEN
	exported_stub dlmopen, STUB_DLMOPEN
	.cfi_endproc

	.type wrap, %function
wrap:
	.cfi_startproc
	.cfi_personality 0x1b, unwind_call /* a relative 32-bit address */
	wrapper
	.cfi_endproc
	.size wrap, . - wrap

	.section .note.GNU-stack, "", %progbits
