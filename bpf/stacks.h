/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Takes the stack of a call, in the probes.
#pragma once

#include "stack_kernel.h"
#include "stack_walk.h"

struct mm_struct___stacks {
	unsigned long start_code, end_code, start_stack;
} __attribute__((preserve_access_index));

struct thread_struct___stacks {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} uw;
} __attribute__((preserve_access_index));

struct task_struct___stacks {
	struct mm_struct___stacks *mm;
	struct thread_struct___stacks thread;
	void *robust_list;
} __attribute__((preserve_access_index));

static __always_inline void stack_find_thread(struct stack_thread *t, struct task_struct___stacks *task)
{
#ifdef STACK_ARM64
	// The control block lies below the thread register, by a size that each glibc changes.
	// But its list of robust mutexes has a fixed place in it.
	const __u64 glibc_robust_head = 0xe0;
	t->thread_pointer = (__u64)BPF_CORE_READ(task, robust_list) - glibc_robust_head;
	t->thread_register = task->thread.uw.tp_value;
#else
	t->thread_pointer = t->thread_register = task->thread.fsbase;
#endif
}

static __always_inline struct stack_shared *stack_shared_state(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&stack_shared, &zero);
}

// Returns the index of the first slot that differs, with the stack's own value in
// t->key.value, or the number of slots if none does.
__noinline int stack_compare(struct stack_thread *t, struct stack_node *node)
{
	if (!t || !node)
		return 0;
	__u64 base = (t->window_start - t->sample.sp) / 8, count = node->count;
	int i;

	for (i = 0; i < STACK_NODE_SLOTS; i++) {
		if (i == count)
			break;
		__u64 slot = node->slots[i], word = slot & 0xffff;
		__u64 value = t->window.words[(word - base) % (STACK_PAGE / 8)];
		// Branching here would double the verifier's work at each slot.
		__u64 is_bp = word + 1;
		asm volatile("" : "+r"(is_bp));
		value ^= (value ^ t->sample.bp) & -(is_bp >> 16);
		if ((value << 16 | word) != slot) {
			t->key.value = value << 16 >> 16;
			break;
		}
	}
	return i;
}

static long stack_visit_node(__u32 depth, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	struct stack_node_key key = t->key; // Linux 6.1 takes no key from a function's argument
	struct stack_node *node = bpf_map_lookup_elem(&stack_nodes, &key);

	if (!node)
		return STACK_STOP;
	__u32 id = node->id;
	__u64 start = t->sample.sp + node->first_word * 8, bytes = node->words * 8;
	if (bytes && !stack_in_window(t, start, start + bytes) && !stack_load_window(t, start, bytes))
		return STACK_STOP;

	t->key.value = 0;
	t->key.place = stack_compare(t, node);
	t->key.parent = id;
	bool arrived = t->key.place == node->count && node->is_leaf;
	// The memory of a node that user space deletes is reused at once.
	barrier();
	if (node->id != id)
		return STACK_STOP;
	if (!arrived)
		return STACK_CONTINUE;
	t->sample.leaf = id;
	return STACK_STOP;
}

// The fuller the ring, the larger an allocation must be to have its stack sent.
static __always_inline bool stack_has_room(__u64 size)
{
	__u64 used = bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA);

	return size >= 16 << 20 || used < (size >= 1 << 20 ? STACK_RING_BYTES / 8 * 7 : STACK_RING_BYTES / 4 * 3);
}

__noinline int stack_capture(struct stack_thread *t)
{
	struct task_struct___stacks *task = (void *)bpf_get_current_task_btf();
	struct stack_shared *shared = stack_shared_state();

	if (!t || !shared)
		return 0;
	struct stack_sample *sample = &t->sample;
	struct mm_struct___stacks *mm = task->mm;
	struct stack_image_key image = {mm->start_stack, mm->start_code, mm->end_code};
	struct stack_runtime *runtime = bpf_map_lookup_elem(&stack_runtimes, &image);
	struct stack_thread *context = t;

	stack_find_thread(t, task);
	t->main_stack_end = sample->start_stack = image.start_stack;
	t->window_end = 0;
	stack_begin(t, shared, runtime);
	bpf_loop(STACK_MAX_NODES, stack_visit_node, &context, 0);
	if (runtime)
		stack_hash_managed(t, runtime);
	if (sample->leaf) {
		struct stack_id_key key = {sample->managed_hash, sample->header.process, sample->leaf};
		__u32 *id = bpf_map_lookup_elem(&stack_ids, &key);
		if (id)
			return *id;
	}
	return stack_has_room(sample->size) ? stack_send(t, shared, bpf_get_current_pid_tgid(), bpf_ktime_get_ns()) : 0;
}

// Returns the token of the calling thread's stack, or 0. ip, sp and bp are the caller's,
// just after the traced function returns; size is that of struct stack_sample.
static __always_inline __u32 capture_stack(struct stack_thread *scratch, __u32 process, __u64 ip, __u64 sp, __u64 bp, __u64 size)
{
	scratch->sample.header.process = process;
	scratch->sample.ip = ip;
	scratch->sample.sp = sp;
	scratch->sample.bp = bp;
	scratch->sample.size = size;
	return stack_capture(scratch);
}

// Says that a process has mapped code from a file, at start if that is not 0. Return
// addresses that were learnt before may now lie in another library.
static __always_inline void stack_note_mapping(__u32 process, __u64 start, __u64 length)
{
	struct stack_shared *shared = stack_shared_state();
	struct stack_mapping mapping = {{STACK_RECORD_MAPPING, process}, bpf_ktime_get_ns(), start, length};

	if (shared)
		__sync_fetch_and_add(&shared->epochs[process % STACK_EPOCHS], 1);
	bpf_ringbuf_output(&stack_ring, &mapping, sizeof(mapping), BPF_RB_NO_WAKEUP);
}
