/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Captures the stack of a call.
//
// A stack that user space has unwound before is recognised in place, and its token is
// its ID. Any other is sent through stack_ring under a token with the top bit set.
#pragma once

#include "stack_state.h"
#include "goroutine.h"
#include "python.h"

#define STACK_TOKEN_SAMPLE 0x80000000
#define STACK_MAX_NODES 128 // on the way to one leaf
// User space keeps a thread's last copy for longer than this.
#define STACK_COPY_LIFE_NS 1000000000

struct mm_struct___stacks {
	unsigned long start_code, end_code, start_stack;
} __attribute__((preserve_access_index));

struct thread_struct___stacks {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___stacks {
	struct mm_struct___stacks *mm;
	struct thread_struct___stacks thread;
} __attribute__((preserve_access_index));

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

static __always_inline void stack_recognise(struct stack_thread *t)
{
	t->key.process = t->sample.header.process;
	t->key.parent = t->sample.epoch;
	t->key.place = t->sample.sp;
	t->key.value = t->sample.ip;
	t->window_end = 0;
	bpf_loop(STACK_MAX_NODES, stack_visit_node, &t, 0);
}

// Hashes the Python or Go frames, and sends them too if t->sending is set.
__noinline int stack_walk_managed(struct stack_thread *t)
{
	if (!t)
		return 0;
	t->sample.managed_hash = 0;
	t->frame = 0;
	if (t->runtime.language == STACK_PYTHON)
		python_walk(t);
	else
		goroutine_walk(t);
	t->sample.managed_cut = t->frame != 0;
	t->sample.managed_hash += t->sample.managed_cut;
	return 0;
}

// Sends a block only if it has changed, so that a tight loop does not fill the ring in
// the moments before user space has learnt its stack.
static long stack_send_block(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	__u64 address = t->cursor, page = address & -STACK_PAGE;

	if (address >= t->sample.end)
		return STACK_STOP;
	if (!stack_in_window(t, page, page + STACK_PAGE) && !stack_load_window(t, page, STACK_PAGE)) {
		t->sample.unreadable |= 1ULL << (page / STACK_PAGE - t->sample.sp / STACK_PAGE);
		t->cursor = page + STACK_PAGE;
		return STACK_CONTINUE;
	}
	t->cursor += STACK_BLOCK;

	__u64 *words = &t->window.words[stack_at_most(address - page, STACK_PAGE - STACK_BLOCK) / 8];
	__u64 hash = stack_mix(t->copy_seed, address);
#pragma nounroll
	for (int i = 0; i < STACK_BLOCK / 8; i++)
		hash = stack_mix(hash, words[i]);
	__u64 *sent = &t->block_hashes[stack_at_most(address / STACK_BLOCK % STACK_BLOCKS_REMEMBERED,
						     STACK_BLOCKS_REMEMBERED - 1)];
	if (*sent == hash)
		return STACK_CONTINUE;

	struct stack_block *block = stack_reserve(t, STACK_RECORD_BLOCK, sizeof(*block));
	if (!block)
		return STACK_STOP;
	block->address = address;
	bpf_probe_read_kernel(block->bytes, STACK_BLOCK, words);
	bpf_ringbuf_submit(block, BPF_RB_NO_WAKEUP);
	*sent = hash;
	return STACK_CONTINUE;
}

__noinline int stack_send_native(struct stack_thread *t)
{
	if (!t)
		return 0;
	struct stack_sample *sample = &t->sample;
	__u64 end = (sample->sp & -STACK_PAGE) + STACK_MAX_PAGES * STACK_PAGE;

	// The main thread's stack ends at its arguments, any other's at its control block.
	if (sample->start_stack >= sample->sp && sample->start_stack < end)
		end = sample->start_stack;
	if (t->thread_pointer >= sample->sp && t->thread_pointer < end)
		end = t->thread_pointer;
	sample->end = end;

	if (sample->time - t->copy_seed > STACK_COPY_LIFE_NS)
		t->copy_seed = sample->time;
	t->cursor = sample->sp & -STACK_BLOCK;
	t->window_end = 0;

	struct stack_thread *context = t;
	bpf_loop(STACK_MAX_PAGES * STACK_PAGE / STACK_BLOCK, stack_send_block, &context, 0);
	return 0;
}

// The fuller the ring, the larger an allocation must be to have its stack sent.
static __always_inline bool stack_has_room(__u64 size)
{
	__u64 used = bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA);

	return size >= 16 << 20 || used < (size >= 1 << 20 ? STACK_RING_BYTES / 8 * 7 : STACK_RING_BYTES / 4 * 3);
}

static __always_inline __u32 stack_send(struct stack_thread *t, struct stack_shared *shared)
{
	struct stack_sample *sample = &t->sample;

	if (!stack_has_room(sample->size))
		return 0;
	sample->header.kind = STACK_RECORD_SAMPLE;
	sample->header.thread = bpf_get_current_pid_tgid();
	sample->header.token = __sync_fetch_and_add(&shared->next_token, 1) | STACK_TOKEN_SAMPLE;
	sample->time = bpf_ktime_get_ns();
	sample->unreadable = 0;
	t->ring_full = 0;
	t->sending = 1;
	if (sample->language != STACK_NATIVE)
		stack_walk_managed(t);
	if (!sample->leaf)
		stack_send_native(t);
	if (t->ring_full || bpf_ringbuf_output(&stack_ring, sample, sizeof(*sample), BPF_RB_NO_WAKEUP))
		return 0;
	return sample->header.token;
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

	t->thread_pointer = task->thread.fsbase;
	t->sending = 0;
	sample->start_stack = image.start_stack;
	sample->epoch = shared->epochs[sample->header.process % STACK_EPOCHS];
	sample->leaf = 0;
	sample->managed_hash = 0;
	sample->managed_cut = 0;
	sample->language = STACK_NATIVE;
	stack_recognise(t);

	struct stack_runtime *runtime = bpf_map_lookup_elem(&stack_runtimes, &image);
	if (runtime) {
		t->runtime = *runtime;
		sample->language = t->runtime.language;
		sample->python_minor = t->runtime.python.minor;
		stack_walk_managed(t);
		if (t->runtime.python.tss_key && t->runtime.python.tss_key != runtime->python.tss_key)
			runtime->python.tss_key = t->runtime.python.tss_key;
	}
	if (sample->leaf) {
		struct stack_id_key key = {sample->managed_hash, sample->header.process, sample->leaf};
		__u32 *id = bpf_map_lookup_elem(&stack_ids, &key);
		if (id)
			return *id;
	}
	return stack_send(t, shared);
}

// Returns the token of the calling thread's stack, or 0. ip, sp and bp are the caller's,
// just after the traced function returns; size is the allocation's, or 0.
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
