/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Takes a stack, in the probes and in the agent alike.
//
// A stack that the resolver has unwound before is recognised in place, and its token is
// its ID. Any other is sent, under a token with the top bit set.
#pragma once

// The resolver keeps a thread's last copy for longer than this.
#define STACK_COPY_LIFE_NS 1000000000
#define STACK_OWN_REACH (1 << 20)

static __always_inline void stack_add_frame(struct stack_thread *t, __u64 code, __u64 position)
{
	if (code)
		t->sample.managed_hash = stack_mix(stack_mix(t->sample.managed_hash, code), position);
	if (!t->sending)
		return;

	struct stack_frame frame = {t->sample.header, code, position};
	frame.header.kind = STACK_RECORD_FRAME;
	if (!stack_output(&frame, sizeof(frame)))
		t->ring_full = 1;
}

#include "goroutine.h"
#include "python.h"

// Hashes the Python or Go frames, and sends them too if t->sending is set.
STACK_FUNCTION int stack_walk_managed(struct stack_thread *t)
{
	if (!t)
		return 0;
	t->sample.managed_hash = 0;
	t->frame = 0;
	if (t->runtime.language == STACK_PYTHON)
		python_walk(t);
	else if (t->runtime.language == STACK_GO)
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

	if (!stack_output_block(t, address, words)) {
		t->ring_full = 1;
		return STACK_STOP;
	}
	*sent = hash;
	return STACK_CONTINUE;
}

STACK_FUNCTION int stack_send_native(struct stack_thread *t)
{
	if (!t)
		return 0;
	struct stack_sample *sample = &t->sample;
	__u64 end = (sample->sp & -STACK_PAGE) + STACK_MAX_PAGES * STACK_PAGE;

	// The main thread's stack ends at its arguments, any other's at its control block.
	if (t->main_stack_end >= sample->sp && t->main_stack_end < end)
		end = t->main_stack_end;
	if (t->thread_pointer >= sample->sp && t->thread_pointer < end)
		end = t->thread_pointer;
	sample->end = end;

	if (sample->time - t->copy_seed > STACK_COPY_LIFE_NS)
		t->copy_seed = sample->time;
	t->cursor = sample->sp & -STACK_BLOCK;
	t->window_end = 0;

	struct stack_thread *context = t;
	stack_loop(STACK_MAX_PAGES * STACK_PAGE / STACK_BLOCK, stack_send_block, &context);
	return 0;
}

static __always_inline bool stack_is_threads_own(struct stack_thread *t, __u64 address)
{
	return t->main_stack_end - address < STACK_OWN_REACH || t->thread_pointer - address < STACK_OWN_REACH;
}

// Some foreign function interfaces, such as Node's koffi, make each call on a stack of their
// own. Their frame pointer stays on the thread's, so we start from the frame that it links to.
static __always_inline void stack_leave_side_stack(struct stack_thread *t)
{
	struct stack_sample *sample = &t->sample;
	__u64 link[2];

	if (stack_is_threads_own(t, sample->sp) || !stack_is_threads_own(t, sample->bp) || !stack_read(link, sizeof(link), sample->bp))
		return;
	sample->sp = sample->bp + sizeof(link);
	sample->bp = link[0];
	sample->ip = link[1];
}

// Makes t->key that of the root of the calling thread's tree. runtime may be NULL.
static __always_inline void stack_begin(struct stack_thread *t, struct stack_shared *shared, struct stack_runtime *runtime)
{
	struct stack_sample *sample = &t->sample;

	t->sending = 0;
	sample->epoch = shared->epochs[sample->header.process % STACK_EPOCHS];
	sample->leaf = 0;
	sample->managed_hash = 0;
	sample->managed_cut = 0;
	sample->language = STACK_NATIVE;
	if (runtime) {
		t->runtime = *runtime;
		sample->language = t->runtime.language;
		sample->python_minor = t->runtime.python.minor;
		if (sample->language == STACK_JIT)
			stack_leave_side_stack(t);
	}
	t->key.process = sample->header.process;
	t->key.parent = sample->epoch;
	t->key.place = sample->sp;
	t->key.value = sample->ip;
}

static __always_inline void stack_hash_managed(struct stack_thread *t, struct stack_runtime *runtime)
{
	stack_walk_managed(t);
	if (t->runtime.python.state_slot && t->runtime.python.state_slot != runtime->python.state_slot)
		runtime->python.state_slot = t->runtime.python.state_slot;
}

// Returns the sample's token, or 0 if it could not be sent.
static __always_inline __u32 stack_send(struct stack_thread *t, struct stack_shared *shared, __u32 thread, __u64 time)
{
	struct stack_sample *sample = &t->sample;

	sample->header.kind = STACK_RECORD_SAMPLE;
	sample->header.thread = thread;
	sample->header.token = __sync_fetch_and_add(&shared->next_token, 1) | STACK_TOKEN_SAMPLE;
	sample->time = time;
	sample->unreadable = 0;
	t->ring_full = 0;
	t->sending = 1;
	if (sample->language != STACK_NATIVE)
		stack_walk_managed(t);
	if (!sample->leaf)
		stack_send_native(t);
	return !t->ring_full && stack_output(sample, sizeof(*sample)) ? sample->header.token : 0;
}
