/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Walks the goroutine that is in a cgo call. C runs on the thread's own stack, so the
// Go frames lie elsewhere; they always have frame pointers.
#pragma once

#include "stack_state.h"

// The start of runtime.g, which Go's assembly code relies on.
#define GO_G_M 48
#define GO_G_SAVED_SP 56

static long goroutine_walk_frame(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	struct {
		__u64 caller, return_address;
	} link;

	if (!t->frame || bpf_probe_read_user(&link, sizeof(link), (void *)t->frame))
		return STACK_STOP;
	stack_add_frame(t, link.return_address, 0);
	t->frame = link.caller;
	return STACK_CONTINUE;
}

static __always_inline void goroutine_walk(struct stack_thread *t)
{
	__u64 scheduler = stack_read_word(t->thread_pointer + t->runtime.go_tls_g);
	if (!scheduler)
		return;
	__u64 goroutine = stack_read_word(stack_read_word(scheduler + GO_G_M) + t->runtime.go_curg);
	if (!goroutine)
		return;
	// asmcgocall left the goroutine just after pushing its frame pointer.
	t->frame = stack_read_word(goroutine + GO_G_SAVED_SP);
	bpf_loop(STACK_MAX_MANAGED, goroutine_walk_frame, &t, 0);
}
