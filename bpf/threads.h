/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What each thread keeps between the entry of a call and its return. */
#pragma once

#define MAX_NESTING 8

struct frame {
	__u64 sp;
	__u64 ip;
	__u64 frame_pointer;
	__u64 first_arg;
	__u64 size;
	__u64 return_site; /* only when it is followed by that */
	__u8 api, library, follow, stack;
	struct call_record record;
};

struct thread {
	__u32 serial;
	__u32 depth;
	__u32 id;
	__u32 has_retained;
	__u32 releases_in_a_row;
	__u64 releases_paid_until;
	__u64 steady_pointer, steady_value;
	__u64 slots[SLOTS];
	struct frame frames[MAX_NESTING];
};

/* Task storage is quicker than a hash, and the kernel frees it with the thread. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

static __always_inline __u32 row_of(__u64 cookie)
{
	return cookie & ((1 << COOKIE_LIBRARY) - 1);
}

static __always_inline __u8 library_of(__u64 cookie)
{
	return (cookie & ((1 << COOKIE_SERIAL) - 1)) >> COOKIE_LIBRARY;
}

/* A link outlives an exec for a moment, and some kernels run its return probes in other processes. */
static __always_inline bool is_link_of(__u64 cookie, __u32 serial)
{
	return (__u32)cookie >> COOKIE_SERIAL == (serial & ((1 << (COOKIE_PAGES_BEFORE - COOKIE_SERIAL)) - 1));
}

static __always_inline struct thread *known_thread(__u64 cookie)
{
	struct thread *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);

	return thread && thread->serial && is_link_of(cookie, thread->serial) ? thread : NULL;
}

/* Is known_thread, but takes up a thread at its first call. */
static __always_inline struct thread *calling_thread(__u64 cookie)
{
	struct thread *thread = known_thread(cookie);
	struct process_state *process;

	if (thread)
		return thread;
	process = listed_process();
	if (!process || !is_link_of(cookie, process->serial))
		return NULL;
	thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(process);
		return NULL;
	}
	thread->id = bpf_get_current_pid_tgid();
	thread->serial = announce_process(FIRST_CALL);
	return thread->serial ? thread : NULL;
}

static __always_inline struct frame *frame_at(struct thread *thread, __u32 depth)
{
	return &thread->frames[depth % MAX_NESTING];
}

static __always_inline bool is_followed(const struct frame *frame)
{
	return frame->follow >= BY_RETURN_PROBE;
}

/* Drops the frames below sp, which were left without a return. Returns the depth. */
__noinline __u32 unwind_to(struct thread *thread, __u64 sp)
{
	if (!thread)
		return 0;
	for (int i = 0; i < MAX_NESTING && thread->depth && frame_at(thread, thread->depth - 1)->sp < sp; i++)
		thread->depth--;
	return thread->depth;
}
