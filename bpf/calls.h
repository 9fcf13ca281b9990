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

static __always_inline void report_call(struct call_record *record, const struct hook *hook, bool first)
{
	if (first && hook->blob_kind != NO_BLOB)
		send_call_with_blob(record, hook);
	else
		send_call(record, hook);
}

/* Returns NULL if the call is not to be reported. */
static __always_inline struct frame *begin_frame(struct thread *thread, const struct hook *hook, __u64 cookie, __u64 ip)
{
	struct frame *frame;

	if (!passes_filter(thread, hook) || is_internal_call(thread, hook, cookie, ip))
		return NULL;
	if (thread->depth >= MAX_NESTING) {
		count_loss(listed_process());
		return NULL;
	}
	frame = frame_at(thread, thread->depth);
	frame->sp = thread->slots[SLOT_STACK_POINTER];
	frame->ip = ip;
	frame->api = hook->api;
	frame->library = library_of(cookie);
	frame->first_arg = thread->slots[1];
	frame->follow = hook->follow;
	frame->stack = take_stacks ? stack_policy_of(thread, hook) : NO_STACK;
	frame->size = frame->stack == WITH_STACK && hook->size_arg ? argument(thread, hook->size_arg) : 0;
	frame->record.head = (struct record_head){ .serial = thread->serial, .type = RECORD_CALL, .row = row_of(cookie) };
	frame->record.result = 0;
	frame->record.thread = thread->id;
	frame->record.stack = 0;
	frame->record.unread = 0;
	return frame;
}

SEC("uprobe")
int call_entry(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	__u32 row = row_of(cookie);
	const struct hook *hook = bpf_map_lookup_elem(&hooks, &row);
	struct thread *thread = calling_thread(cookie);
	struct frame *frame;

	if (!hook || !thread)
		return 0;
	fill_slots(regs, thread->slots);
	frame = begin_frame(thread, hook, cookie, INSTRUCTION_POINTER(regs));
	if (!frame)
		return 0;
	frame->frame_pointer = FRAME_POINTER(regs);
	read_values(&frame->record, hook, thread);
	if (hook->read_at_entry)
		dereference_all(&frame->record, hook, hook->read_at_entry, thread);
	if (frame->follow == BY_RETURN_SITE) {
		frame->return_site = return_address(thread->slots);
		if (!has_return_site_probe(thread->serial, frame->return_site))
			frame->follow = UNFOLLOWED;
	}
	if (is_followed(frame)) {
		thread->depth++;
		if (hook->when == AT_RETURN)
			return 0;
	} else if (frame->follow == UNFOLLOWED) {
		frame->record.head.flags = CALL_UNFOLLOWED;
		frame->record.unread |= hook->read_on_failure;
	}
	if (frame->stack == RELEASE_STACK ? samples_release(thread) : !is_followed(frame) && notes_creation(thread, frame, hook))
		frame->record.stack = stack_token(thread, frame, return_address(thread->slots), thread->depth - is_followed(frame));
	report_call(&frame->record, hook, true);
	return 0;
}

/* Takes the returning call from those that are pending, if it is among them. */
static __always_inline struct frame *end_frame(struct thread *thread, __u32 row, __u64 ip, __u64 sp)
{
	struct frame *frame;

	if (!thread->depth)
		return NULL;
	if (frame_at(thread, thread->depth - 1)->sp != sp && !unwind_to(thread, sp))
		return NULL;
	frame = frame_at(thread, thread->depth - 1);
	if (frame->sp != sp)
		return NULL;
	if (frame->follow == BY_RETURN_SITE ? row != RETURN_SITE_ROW || frame->return_site != ip : frame->record.head.row != row)
		return NULL;
	thread->depth--;
	return frame;
}

/* Reports whether there is anything to tell of the return. */
static __always_inline bool complete_record(struct call_record *record, const struct hook *hook, struct thread *thread, __u64 result)
{
	bool failed;

	if (hook->success == STATUS_ZERO)
		result = (__u32)result;
	failed = (hook->success == STATUS_ZERO) == (result != 0);
	if (hook->when == AT_ENTRY_AND_FAILURE && !failed)
		return false;
	record->head.flags = CALL_RETURNED | (failed ? CALL_FAILED : 0);
	record->result = result;
	record->stack = 0;
	dereference_all(record, hook, failed ? hook->read_on_failure : hook->read_on_success, thread);
	return !hook->quiet || failed || record->values[0];
}

/* It runs as a return probe, or as a plain one at a return site. The registers are the same. */
SEC("uretprobe")
int call_return(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs), ip = returned_to(cookie, INSTRUCTION_POINTER(regs));
	struct thread *thread = known_thread(cookie);
	const struct hook *hook;
	struct frame *frame;
	__u32 row;

	frame = thread ? end_frame(thread, row_of(cookie), ip, ENTRY_SP(STACK_POINTER(regs))) : NULL;
	if (!frame)
		return row_of(cookie) == RETURN_SITE_ROW ? count_stray(ip) : 0;
	row = frame->record.head.row;
	hook = bpf_map_lookup_elem(&hooks, &row);
	if (!hook || !complete_record(&frame->record, hook, thread, RESULT(regs)))
		return 0;
	if (notes_creation(thread, frame, hook))
		frame->record.stack = stack_token(thread, frame, ip, thread->depth);
	report_call(&frame->record, hook, hook->when == AT_RETURN);
	return 0;
}
