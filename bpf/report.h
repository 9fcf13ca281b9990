/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Sends a call's record, with its blob if it has one. */
#pragma once

#define SMALLEST_PAGE 4096

static __always_inline bool may_send(__u64 backlog, __u64 size)
{
	return backlog < CROWDED || may_use_headroom(listed_process(), backlog, size);
}

static __always_inline __u64 call_wakeup(const struct hook *hook, __u64 backlog)
{
	return hook->urgent ? BPF_RB_FORCE_WAKEUP : wakeup_flags(backlog);
}

static __always_inline void send_call(struct call_record *record, const struct hook *hook)
{
	__u64 size = offsetof(struct call_record, values) + 8 * (__u64)hook->value_count;
	__u64 backlog = ring_backlog();

	if (size > sizeof(*record))
		size = sizeof(*record);
	record->head.time = bpf_ktime_get_ns();
	if (!may_send(backlog, size) || bpf_ringbuf_output(&ring, record, size, call_wakeup(hook, backlog)))
		count_loss(listed_process());
}

static long find_file_name(struct task_struct *task, struct vm_area_struct *vma, __u64 *name)
{
	*name = (__u64)BPF_CORE_READ(vma, vm_file, f_path.dentry, d_name.name);
	return 0;
}

/* Each returns the bytes read, or a number below 1. */
static __always_inline long read_file_name(__u8 *blob, __u64 address)
{
	__u64 name = 0;

	bpf_find_vma(bpf_get_current_task_btf(), address, find_file_name, &name, 0);
	return bpf_probe_read_kernel_str(blob, SMALL_BLOB, (void *)name) - 1;
}

static __always_inline long read_blob(__u8 *blob, __u64 capacity, __u8 kind, __u64 address, __u64 size)
{
	__u64 rest_of_page;

	if (kind == STRING_BLOB)
		return bpf_probe_read_user_str(blob, SMALL_BLOB, (void *)address) - 1;
	if (kind == FILE_NAME_BLOB)
		return read_file_name(blob, address);
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	if (!bpf_probe_read_user(blob, size, (void *)address))
		return size;
	/* An object may be smaller than we take it to be, and end where its mapping does. */
	rest_of_page = -address % SMALLEST_PAGE;
	barrier_var(rest_of_page);
	if (kind != FIXED_BLOB || rest_of_page >= size || rest_of_page > capacity)
		return 0;
	return bpf_probe_read_user(blob, rest_of_page, (void *)address) ?: rest_of_page;
}

/* The capacity must be a constant, for the verifier. */
static __always_inline void send_blob(struct call_record *record, const struct hook *hook, __u64 capacity, __u64 size)
{
	__u64 address = record->values[hook->blob_value % MAX_VALUES];
	__u64 backlog = ring_backlog();
	struct call_record *sent = NULL;
	long got;

	/* Taken any later, it could be later than the times of the records behind this one. */
	record->head.time = bpf_ktime_get_ns();
	if (may_send(backlog, sizeof(*sent) + capacity))
		sent = bpf_ringbuf_reserve(&ring, sizeof(*sent) + capacity, 0);
	if (!sent) {
		count_loss(listed_process());
		return;
	}
	*sent = *record;
	got = read_blob((__u8 *)(sent + 1), capacity, hook->blob_kind, address, size);
	sent->blob_size = got > 0 ? got : 0;
	bpf_ringbuf_submit(sent, call_wakeup(hook, backlog));
}

__noinline int send_call_with_blob(struct call_record *record, const struct hook *hook)
{
	__u64 size;

	if (!record || !hook)
		return 0;
	size = hook->blob_size;
	if (hook->blob_kind == ARRAY_BLOB)
		size *= (__u32)record->values[hook->blob_count % MAX_VALUES];
	if (size > MEDIUM_BLOB)
		send_blob(record, hook, LARGE_BLOB, size);
	else if (size > SMALL_BLOB)
		send_blob(record, hook, MEDIUM_BLOB, size);
	else
		send_blob(record, hook, SMALL_BLOB, size);
	return 0;
}
