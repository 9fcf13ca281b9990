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

	if (!record || !hook || !thread)
		return 0;
	if (hook->values[i].is_return_address)
		record->values[i] = return_address(thread->slots);
	else if (hook->values[i].stack_arg)
		record->values[i] = argument(thread, hook->values[i].stack_arg) & hook->values[i].mask;
	return 0;
}

/* Returns the address of the link with a tag, or 0. */
__noinline __u64 find_link(__u64 link, __u32 tag)
{
	struct {
		__u32 tag;
		__u64 next;
	} head;

	for (int i = 0; i < MAX_CHAIN_LINKS && link && !bpf_probe_read_user(&head, sizeof(head), (void *)link); i++) {
		if (head.tag == tag)
			return link;
		link = head.next;
	}
	return 0;
}

/* Replaces a pointer by what it points to. */
__noinline int dereference(struct call_record *record, const struct hook *hook, __u32 index, struct thread *thread)
{
	__u32 i = index % MAX_VALUES;
	const struct hook_value *value;
	__u64 pointer, width, read = 0;

	if (!record || !hook || !thread)
		return 0;
	value = &hook->values[i];
	pointer = value->of_result ? record->result : record->values[i];
	if (value->chained)
		pointer = find_link(pointer, value->tag);
	width = value->width;
	if (width > sizeof(read))
		width = sizeof(read);
	if (value->steady && pointer && pointer == thread->steady_pointer) {
		read = thread->steady_value;
	} else if (!pointer || bpf_probe_read_user(&read, width, (void *)(pointer + value->offset))) {
		record->unread |= 1 << i;
	} else if (value->steady) {
		thread->steady_pointer = pointer;
		thread->steady_value = read;
	}
	record->values[i] = read;
	return 0;
}

static __always_inline void dereference_all(struct call_record *record, const struct hook *hook, __u32 chosen, struct thread *thread)
{
	for (__u32 i = 0; i < MAX_VALUES && chosen >> i; i++) {
		__u32 bit = chosen >> i;

		/* Or the verifier would follow every combination of bits. */
		barrier_var(bit);
		if (bit & 1)
			dereference(record, hook, i, thread);
	}
}

static __always_inline void read_values(struct call_record *record, const struct hook *hook, const struct thread *thread)
{
	for (__u32 i = 0; i < MAX_VALUES && i < hook->value_count; i++)
		record->values[i] = thread->slots[hook->values[i].slot % SLOTS] & hook->values[i].mask;
	for (__u32 i = 0; i < MAX_VALUES && hook->on_stack >> i; i++)
		read_stack_arg(record, hook, i, thread);
}

/* User space fills a filter's spare places with its first value. */
static __always_inline bool passes_filter(const struct thread *thread, const struct hook *hook)
{
	__u32 arg;

	if (!hook->filter_arg)
		return true;
	arg = argument(thread, hook->filter_arg) & hook->filter_mask;
	for (int i = 0; i < MAX_FILTER_VALUES; i++) {
		if (hook->filter[i] == arg)
			return !hook->filter_not;
	}
	return hook->filter_not;
}
