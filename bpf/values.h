/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Reads what a hook's row names. The functions that run once for each value are
 * global, so that the verifier walks them once and not for each turn of a loop.
 */
#pragma once

static __always_inline __u64 argument(const struct thread *thread, __u64 sp, __u32 n)
{
	__u64 value = 0;

	if (n <= REGISTER_ARGS)
		return thread->args[(n - 1) % 8];
	bpf_probe_read_user(&value, sizeof(value), (void *)stack_arg_address(sp, n));
	return value;
}

static __always_inline void dereference(struct call_record *record, __u32 i, const struct hook_value *value, __u64 pointer)
{
	__u64 width = value->width, read = 0;

	if (width > sizeof(read))
		width = sizeof(read);
	if (!pointer || bpf_probe_read_user(&read, width, (void *)(pointer + value->offset)))
		record->unread |= 1 << i;
	record->values[i] = read;
}

__noinline int read_at_entry(const struct thread *thread, struct frame *frame, const struct hook *hook, __u32 index)
{
	__u32 i = index % MAX_VALUES;
	const struct hook_value *value;
	__u64 arg;

	if (!thread || !frame || !hook)
		return 0;
	value = &hook->values[i];
	arg = value->from == FROM_STACK_POINTER ? frame->sp : argument(thread, frame->sp, value->arg);
	if (value->from == FROM_MEMORY_AT_ENTRY)
		dereference(&frame->record, i, value, arg);
	else if (value->from == FROM_ARG && value->width < 8)
		frame->record.values[i] = arg & ((1ULL << 8 * value->width) - 1);
	else
		frame->record.values[i] = arg;
	return 0;
}

__noinline int read_at_return(struct call_record *record, const struct hook *hook, __u32 index)
{
	__u32 i = index % MAX_VALUES;
	const struct hook_value *value;

	if (!record || !hook)
		return 0;
	value = &hook->values[i];
	if (value->from == FROM_MEMORY_AT_RETURN)
		dereference(record, i, value, record->values[i]);
	else if (value->from == FROM_RESULT_MEMORY)
		dereference(record, i, value, record->result);
	return 0;
}

/* User space fills a filter's spare places with its first value. */
static __always_inline bool passes_filter(const struct thread *thread, __u64 sp, const struct hook *hook)
{
	__u32 arg;

	if (!hook->filter_arg)
		return true;
	arg = argument(thread, sp, hook->filter_arg);
	for (int i = 0; i < MAX_FILTER_VALUES; i++) {
		if (hook->filter[i] == arg)
			return true;
	}
	return false;
}
