/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * The two probes that serve every hooked function. Their usual path is inlined, since
 * mitigations make each return dear. Rare paths are global functions, verified once.
 */
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_HOOKS);
	__type(key, __u32);
	__type(value, struct hook);
} hooks SEC(".maps");

static __always_inline __u32 row_of(__u64 cookie)
{
	return cookie & ((1 << COOKIE_ATTACHMENT) - 1);
}

static __always_inline __u32 attachment_of(__u64 cookie)
{
	return (__u32)cookie >> COOKIE_ATTACHMENT;
}

static __always_inline bool is_called_by_own_library(__u64 cookie, __u64 ip, __u64 sp)
{
	__u64 before = (__u16)(cookie >> COOKIE_PAGES_BEFORE), from = cookie >> COOKIE_PAGES_FROM;

	return from && (return_address(sp) >> PAGE_SHIFT) - ((ip >> PAGE_SHIFT) - before) < before + from;
}

/* Whether a call that begins while another is pending is merely part of that one. */
__noinline bool is_part_of_pending_call(struct thread *thread, const struct hook *hook, __u64 cookie, __u64 ip, __u64 sp)
{
	struct frame *outer;
	bool other_attachment;

	if (!thread || !hook || !unwind_to(thread, sp))
		return false;
	outer = frame_at(thread, thread->depth - 1);
	other_attachment = outer->record.attachment != attachment_of(cookie);
	/* While probes move from one link to another, both see the call. */
	if (outer->sp == sp && outer->ip == ip && other_attachment)
		return true;
	if (!is_running(outer)) {
		thread->depth--;
		return false;
	}
	if (outer->sp == sp) /* a tail call */
		return true;
	if (!hook->reentrant)
		return outer->api == hook->api;
	/* A loader passes the call on to a vendor's library. */
	return other_attachment && outer->record.head.row == row_of(cookie) && outer->first_arg == thread->slots[1];
}

static __always_inline void report_call(struct call_record *record, const struct hook *hook, bool first)
{
	if (first && hook->blob_kind != NO_BLOB)
		send_call_with_blob(record, hook);
	else
		send_call(record, hook->value_count);
}

/* Returns NULL if the call is not to be reported. */
static __always_inline struct frame *begin_frame(struct thread *thread, const struct hook *hook, __u64 cookie, __u64 ip, __u64 sp)
{
	struct frame *frame;

	if (!passes_filter(thread, hook) || is_called_by_own_library(cookie, ip, sp))
		return NULL;
	if (thread->depth && is_part_of_pending_call(thread, hook, cookie, ip, sp))
		return NULL;
	if (thread->depth >= MAX_NESTING) {
		count_loss(listed_process());
		return NULL;
	}
	frame = frame_at(thread, thread->depth);
	frame->sp = sp;
	frame->ip = ip;
	frame->api = hook->api;
	frame->first_arg = thread->slots[1];
	frame->size = take_stacks && hook->size_arg ? argument(thread, hook->size_arg) : 0;
	frame->record.head = (struct record_head){ .serial = thread->serial, .type = RECORD_CALL, .row = row_of(cookie) };
	frame->record.result = 0;
	frame->record.thread = thread->id;
	frame->record.stack = 0;
	frame->record.attachment = attachment_of(cookie);
	frame->record.unread = 0;
	return frame;
}

SEC("uprobe")
int call_entry(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs), sp = STACK_POINTER(regs);
	__u32 row = row_of(cookie);
	const struct hook *hook = bpf_map_lookup_elem(&hooks, &row);
	struct thread *thread = current_thread();
	struct frame *frame;

	if (!hook || !thread)
		return 0;
	fill_slots(regs, thread->slots);
	frame = begin_frame(thread, hook, cookie, INSTRUCTION_POINTER(regs), sp);
	if (!frame)
		return 0;
	read_values(&frame->record, hook, thread);
	if (hook->when != AT_ENTRY)
		thread->depth++;
	if (hook->when == AT_RETURN)
		return 0;
	if (hook->stack == RELEASE_STACK && thread->has_retained)
		frame->record.stack = stack_token(thread->serial, return_address(sp), CALLER_SP(sp), FRAME_POINTER(regs), 0);
	report_call(&frame->record, hook, true);
	return 0;
}

/* Ends the call's frame and completes its record. Returns NULL if there is nothing to report. */
static __always_inline struct frame *end_frame(struct thread *thread, const struct hook *hook, __u32 row, __u64 sp, __u64 result)
{
	struct call_record *record;
	struct frame *frame;
	bool failed;

	if (!thread->depth)
		return NULL;
	if (frame_at(thread, thread->depth - 1)->sp != sp && !unwind_to(thread, sp))
		return NULL;
	frame = frame_at(thread, thread->depth - 1);
	record = &frame->record;
	if (frame->sp != sp || record->head.row != row)
		return NULL;
	thread->depth--;
	if (hook->success == STATUS_ZERO)
		result = (__u32)result;
	failed = (hook->success == STATUS_ZERO) == (result != 0);
	if (hook->when == AT_ENTRY_AND_FAILURE && !failed)
		return NULL;
	record->head.flags = CALL_RETURNED | (failed ? CALL_FAILED : 0);
	record->result = result;
	record->stack = 0;
	dereference_all(record, hook, failed ? hook->read_on_failure : hook->read_on_success, thread);
	return hook->quiet && !failed && !record->values[0] ? NULL : frame;
}

SEC("uretprobe")
int call_return(struct pt_regs *regs)
{
	__u32 row = row_of(bpf_get_attach_cookie(regs));
	const struct hook *hook = bpf_map_lookup_elem(&hooks, &row);
	struct thread *thread = current_thread();
	__u64 sp = STACK_POINTER(regs);
	struct frame *frame;

	if (!hook || !thread)
		return 0;
	frame = end_frame(thread, hook, row, ENTRY_SP(sp), RESULT(regs));
	if (!frame)
		return 0;
	if (hook->stack == RETAIN_STACK)
		thread->has_retained = true;
	if (hook->stack == WITH_STACK || hook->stack == RETAIN_STACK)
		frame->record.stack = stack_token(thread->serial, INSTRUCTION_POINTER(regs), sp, FRAME_POINTER(regs), frame->size);
	report_call(&frame->record, hook, hook->when == AT_RETURN);
	return 0;
}
