/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// What stack_walk.h needs of its surroundings, in the probes. stack_agent.c has the same
// for the agent.
#pragma once

#include "stack_state.h"

#define STACK_RING_BYTES (4 << 20)
#define PYTHON_C_STACK_REACH (8 << 20)
// The verifier checks a global function once, however often it is called.
#define STACK_FUNCTION __noinline
#define stack_loop(count, callback, context) bpf_loop(count, callback, context, 0)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, STACK_RING_BYTES);
} stack_ring SEC(".maps");

#define STACK_TABLE(name, key_type, value_type, entries) \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_HASH);         \
		__uint(map_flags, BPF_F_NO_PREALLOC);    \
		__uint(max_entries, entries);            \
		__type(key, key_type);                   \
		__type(value, value_type);               \
	} name SEC(".maps")

STACK_TABLE(stack_nodes, struct stack_node_key, struct stack_node, STACK_TABLE_NODES);
STACK_TABLE(stack_ids, struct stack_id_key, __u32, STACK_TABLE_IDS);
STACK_TABLE(stack_runtimes, struct stack_image_key, struct stack_runtime, STACK_TABLE_RUNTIMES);

// bpf2go makes Go types only of what the object's BTF names.
const struct stack_exported_types {
	struct stack_block block;
	struct stack_frame frame;
	struct stack_text text;
	struct stack_mapping mapping;
	enum stack_record_kind kind;
	enum stack_language language;
	enum python_part part;
} *stack_exported_types __attribute__((unused));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_shared);
} stack_shared SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_sent_codes);
} stack_codes SEC(".maps");

// Bounds a value in a way that the compiler cannot hide from the verifier.
static __always_inline __u64 stack_at_most(__u64 value, const __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

static __always_inline bool stack_read(void *to, __u64 bytes, __u64 address)
{
	return !bpf_probe_read_user(to, bytes, (void *)address);
}

// Returns 0 for memory that cannot be read.
static __always_inline __u64 stack_read_word(struct stack_thread *t, __u64 address)
{
	__u64 word;

	stack_read(&word, sizeof(word), address);
	return word;
}

static __always_inline void stack_read_string(struct stack_thread *t, void *to, __u64 bytes, __u64 address)
{
	bpf_probe_read_user_str(to, bytes, (void *)address);
}

static __always_inline bool stack_load_window(struct stack_thread *t, __u64 start, __u64 bytes)
{
	bytes = stack_at_most(bytes, STACK_PAGE);
	bool loaded = stack_read(&t->window, bytes, start);

	t->window_start = start;
	t->window_end = loaded ? start + bytes : start;
	return loaded;
}

// Makes an object the one whose fields stack_viewed gives.
static __always_inline bool stack_view(struct stack_thread *t, __u64 address, const __u64 bytes)
{
	return stack_read(t->object, bytes, address);
}

#define stack_viewed(t, offset) (&(t)->object[stack_at_most(offset, PYTHON_OBJECT_BYTES)])

// Is stack_view of the Python frame at t->frame.
__noinline int stack_view_frame(struct stack_thread *t)
{
	if (!t)
		return false;
	__u64 frame = t->frame, end = frame + PYTHON_FRAME_BYTES;

	if (!stack_in_window(t, frame, end)) {
		// From 3.11 a function's frame lies just above its caller's, so one read gets many.
		bool alone = t->runtime.python.frame_lasti != PYTHON_ABSENT || frame - t->sample.sp < PYTHON_C_STACK_REACH;
		__u64 start = frame & -STACK_PAGE;
		if (alone || end - start > STACK_PAGE)
			return !bpf_probe_read_user(t->object, PYTHON_FRAME_BYTES, (void *)frame);
		if (!stack_load_window(t, start, end - start))
			return false;
	}
	// Volatile, or the compiler would load them all at once, onto the small BPF stack.
	volatile __u64 *from = &t->window.words[stack_at_most(frame - t->window_start, STACK_PAGE - PYTHON_FRAME_BYTES) / 8];
#pragma unroll
	for (int i = 0; i < PYTHON_FRAME_BYTES / 8; i++)
		((volatile __u64 *)t->object)[i] = from[i];
	return true;
}

static __always_inline bool stack_output(void *record, __u64 bytes)
{
	return !bpf_ringbuf_output(&stack_ring, record, bytes, BPF_RB_NO_WAKEUP);
}

static __always_inline bool stack_output_block(struct stack_thread *t, __u64 address, __u64 *words)
{
	struct stack_block *block = bpf_ringbuf_reserve(&stack_ring, sizeof(*block), 0);

	if (!block)
		return false;
	block->header = t->sample.header;
	block->header.kind = STACK_RECORD_BLOCK;
	block->address = address;
	bpf_probe_read_kernel(block->bytes, STACK_BLOCK, words);
	bpf_ringbuf_submit(block, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline struct stack_sent_codes *stack_sent_codes(struct stack_thread *t)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&stack_codes, &zero);
}
