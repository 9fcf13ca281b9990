/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Reads what a hook's row names. */
#pragma once

static __always_inline __u64 argument(const struct thread *thread, __u32 n)
{
	__u64 value = 0;

	if (n <= REGISTER_ARGS)
		return thread->slots[n % SLOTS];
	bpf_probe_read_user(&value, sizeof(value), (void *)stack_arg_address(thread->slots[SLOT_STACK_POINTER], n));
	return value;
}

/* These two are global, so that the verifier walks them once and not for each value. */
__noinline int read_stack_arg(struct call_record *record, const struct hook *hook, __u32 index, const struct thread *thread)
{
	__u32 i = index % MAX_VALUES;

	if (record && hook && thread && hook->values[i].stack_arg)
		record->values[i] = argument(thread, hook->values[i].stack_arg) & hook->values[i].mask;
	return 0;
}

/* Replaces a pointer by what it points to, if the value is among those chosen. */
__noinline int dereference(struct call_record *record, const struct hook *hook, __u32 index, __u32 chosen)
{
	__u32 i = index % MAX_VALUES;
	__u64 pointer, width, read = 0;

	if (!record || !hook || !(chosen >> i & 1))
		return 0;
	pointer = hook->values[i].of_result ? record->result : record->values[i];
	width = hook->values[i].width;
	if (width > sizeof(read))
		width = sizeof(read);
	if (!pointer || bpf_probe_read_user(&read, width, (void *)(pointer + hook->values[i].offset)))
		record->unread |= 1 << i;
	record->values[i] = read;
	return 0;
}

static __always_inline void dereference_all(struct call_record *record, const struct hook *hook, __u32 chosen)
{
	for (__u32 i = 0; i < MAX_VALUES && chosen >> i; i++)
		dereference(record, hook, i, chosen);
}

__noinline int read_values(struct call_record *record, const struct hook *hook, const struct thread *thread)
{
	if (!record || !hook || !thread)
		return 0;
	for (__u32 i = 0; i < MAX_VALUES && i < hook->value_count; i++)
		record->values[i] = thread->slots[hook->values[i].slot % SLOTS] & hook->values[i].mask;
	for (__u32 i = 0; i < MAX_VALUES && hook->on_stack >> i; i++)
		read_stack_arg(record, hook, i, thread);
	return 0;
}

/* User space fills a filter's spare places with its first value. */
static __always_inline bool passes_filter(const struct thread *thread, const struct hook *hook)
{
	__u32 arg;

	if (!hook->filter_arg)
		return true;
	arg = argument(thread, hook->filter_arg);
	for (int i = 0; i < MAX_FILTER_VALUES; i++) {
		if (hook->filter[i] == arg)
			return true;
	}
	return false;
}
