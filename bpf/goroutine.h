/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Walks the goroutine that is in a cgo call. C runs on the thread's own stack, so the
// Go frames lie elsewhere; they always have frame pointers.
#pragma once

// The start of runtime.g, which Go's assembly code relies on.
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#ifdef STACK_ARM64
#define GO_FRAME_BELOW_SP 8
#else
#define GO_FRAME_BELOW_SP 0
#endif
#define GO_LARGEST_FRAME (1 << 20)

static long goroutine_walk_frame(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	__u64 frame = t->frame;

	if (!frame || !stack_view(t, frame, 16))
		return STACK_STOP;
	t->frame = *(const __u64 *)stack_viewed(t, 0);
	stack_add_frame(t, *(const __u64 *)stack_viewed(t, 8), 0);
	// A callback from C leads off the goroutine's stack, to code without frame pointers.
	if (t->frame - frame > GO_LARGEST_FRAME)
		t->careful = 1;
	return STACK_CONTINUE;
}

static __always_inline void goroutine_walk(struct stack_thread *t)
{
	__u64 scheduler = stack_read_word(t, t->thread_register + t->runtime.go_tls_g);
	if (!scheduler)
		return;
	__u64 goroutine = stack_read_word(t, stack_read_word(t, scheduler + GO_G_M) + t->runtime.go_curg);
	if (!goroutine)
		return;
	// asmcgocall left the goroutine just after saving its frame pointer.
	t->frame = stack_read_word(t, goroutine + GO_G_SAVED_SP) - GO_FRAME_BELOW_SP;
	stack_loop(STACK_MAX_MANAGED, goroutine_walk_frame, &t);
}
