/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Tells the program's calls from those that a runtime makes on its way. */
#pragma once

static __always_inline bool is_called_by_own_library(const struct thread *thread, __u64 cookie, __u64 ip)
{
	__u64 before = (__u16)(cookie >> COOKIE_PAGES_BEFORE), from = cookie >> COOKIE_PAGES_FROM;

	return from && (return_address(thread->slots) >> COOKIE_PAGE_BITS) - ((ip >> COOKIE_PAGE_BITS) - before) < before + from;
}

/* While a call runs, its return address stays: the kernel's trampoline, or its own. */
static __always_inline bool is_running(const struct thread *thread, const struct frame *frame)
{
	struct task_struct *task = current_task();
	__u64 address = frame->follow == BY_RETURN_SITE ? frame->return_site : BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);

	return may_still_return_to(thread->slots, frame->sp, address);
}

/* Whether a call that begins while another is pending is merely part of that one. */
__noinline bool is_part_of_pending_call(struct thread *thread, const struct hook *hook, __u64 cookie, __u64 ip)
{
	struct frame *outer;
	__u64 sp;

	if (!thread || !hook)
		return false;
	sp = thread->slots[SLOT_STACK_POINTER];
	if (!unwind_to(thread, sp))
		return false;
	outer = frame_at(thread, thread->depth - 1);
	/* An exception or a longjmp has left it. */
	if ((outer->sp == sp && outer->ip == ip) || !is_running(thread, outer)) {
		thread->depth--;
		return false;
	}
	if (outer->api != hook->api)
		return false;
	if (!hook->reentrant || outer->sp == sp) /* the latter is a tail call */
		return true;
	/* A loader passes the call on to a vendor's library. */
	return outer->library != library_of(cookie) && outer->record.head.row == row_of(cookie) && outer->first_arg == thread->slots[1];
}

/* The same for a call whose return is not seen, so that it is never pending. Its frame is still there. */
__noinline bool passes_on_last_call(struct thread *thread, const struct hook *hook)
{
	struct frame *last;

	if (!thread || !hook)
		return false;
	last = frame_at(thread, thread->depth);
	if (is_followed(last) || thread->slots[SLOT_STACK_POINTER] > last->sp || last->first_arg != thread->slots[1])
		return false;
	for (__u32 i = 0; i < MAX_VALUES && i < hook->value_count; i++) {
		const struct hook_value *value = &hook->values[i];

		if (value->identifies && last->record.values[i] != (thread->slots[value->slot % SLOTS] & value->mask))
			return false;
	}
	return true;
}

static __always_inline bool is_internal_call(struct thread *thread, const struct hook *hook, __u64 cookie, __u64 ip)
{
	struct frame *last;

	if (is_called_by_own_library(thread, cookie, ip))
		return true;
	if (thread->depth && is_part_of_pending_call(thread, hook, cookie, ip))
		return true;
	last = frame_at(thread, thread->depth);
	return last->record.head.row == row_of(cookie) && last->library != library_of(cookie) && passes_on_last_call(thread, hook);
}
