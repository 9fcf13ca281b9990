/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What each thread keeps between the entry of a call and its return. */
#pragma once

#define MAX_NESTING 8

struct frame {
	__u64 sp;
	__u64 ip;
	__u64 first_arg;
	__u64 size;
	__u64 api;
	struct call_record record;
};

struct thread {
	__u32 serial;
	__u32 depth;
	__u32 id;
	__u32 has_retained;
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

/* Apart from the above, so that a failure to get this much never costs a call. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct stack_thread);
} scratches SEC(".maps");

const volatile bool take_stacks;

static __always_inline __u32 stack_token(__u32 serial, __u64 ip, __u64 sp, __u64 bp, __u64 size)
{
	struct stack_thread *scratch;

	if (!take_stacks)
		return 0;
	scratch = bpf_task_storage_get(&scratches, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return scratch ? capture_stack(scratch, serial, ip, sp, bp, size) : 0;
}

static __always_inline struct thread *current_thread(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread && thread->serial)
		return thread;
	if (!is_watched(current_pid()))
		return NULL;
	thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(list_process());
		return NULL;
	}
	thread->id = bpf_get_current_pid_tgid();
	thread->serial = announce_process(FIRST_CALL);
	return thread->serial ? thread : NULL;
}

static __always_inline void forget_thread(void)
{
	bpf_task_storage_delete(&threads, bpf_get_current_task_btf());
	bpf_task_storage_delete(&scratches, bpf_get_current_task_btf());
}

static __always_inline struct frame *frame_at(struct thread *thread, __u32 depth)
{
	return &thread->frames[depth % MAX_NESTING];
}

/* Drops the frames below sp, which longjmp left without a return. Returns the depth. */
__noinline __u32 unwind_to(struct thread *thread, __u64 sp)
{
	if (!thread)
		return 0;
	for (int i = 0; i < MAX_NESTING && thread->depth && frame_at(thread, thread->depth - 1)->sp < sp; i++)
		thread->depth--;
	return thread->depth;
}

/* While a probed call runs, the kernel's trampoline stands in for its return address. */
static __always_inline bool is_running(const struct frame *frame)
{
	struct task_struct *task = current_task();

	return return_address(frame->sp) == BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}
