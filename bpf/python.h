/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Walks the calling thread's CPython frames. They are read here because they, and
// the code objects that name them, may be gone before user space could look.
#pragma once

#include "stack_state.h"

// glibc on x86-64 keeps the values of the first 32 pthread keys in the thread's
// control block, each after a sequence number.
#define GLIBC_KEY_VALUES 0x318
#define GLIBC_KEY_STRIDE 16
#define GLIBC_INLINE_KEYS 32

#define PYTHON_FRAME_BYTES 104
#define PYTHON_CODE_BYTES 160
#define PYTHON_FIRST_SHIM_OWNER 3 // such frames mark an entry from C, and lie on the C stack
#define PYTHON_MAX_LINE_TABLE (32 * STACK_TEXT_BYTES)
#define PYTHON_C_STACK_REACH (8 << 20)

// The same in every supported version.
#define PYTHON_SIZE_FIELD 16
#define PYTHON_STRING_STATE 32
#define PYTHON_BYTES_DATA 32

#define python_field(t, type, field) \
	(*(type *)&(t)->object[stack_at_most((t)->runtime.python.field, PYTHON_OBJECT_BYTES)])

// pthread_self is the thread pointer, and Python records it in the thread's state.
static __always_inline bool python_is_own_state(struct stack_thread *t, __u64 state)
{
	return !bpf_probe_read_user(t->object, PYTHON_OBJECT_BYTES + 8, (void *)state) &&
	       python_field(t, __u64, state_thread_id) == t->thread_pointer;
}

static long python_try_key(__u32 key, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	__u64 state = t->window.words[key % GLIBC_INLINE_KEYS * (GLIBC_KEY_STRIDE / 8)];

	if (state < STACK_PAGE || !python_is_own_state(t, state))
		return STACK_CONTINUE;
	t->runtime.python.tss_key = key + 1;
	return STACK_STOP;
}

// Leaves the thread's own state in t->object. It is found through the pthread key of
// the GILState API, so the thread need not hold the GIL.
static __always_inline bool python_load_state(struct stack_thread *t)
{
	__u64 values = t->thread_pointer + GLIBC_KEY_VALUES;
	__u64 known = t->runtime.python.tss_key;

	if (known) {
		__u64 state = stack_read_word(values + (known - 1) * GLIBC_KEY_STRIDE);
		if (!state)
			return false;
		if (python_is_own_state(t, state))
			return true;
	}
	t->runtime.python.tss_key = 0;
	if (stack_load_window(t, values, GLIBC_INLINE_KEYS * GLIBC_KEY_STRIDE))
		bpf_loop(GLIBC_INLINE_KEYS, python_try_key, &t, 0);
	return t->runtime.python.tss_key;
}

// The record is put together in the window.
static long python_send_piece(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	struct stack_text *text = (void *)&t->window;
	__u64 offset = (__u64)index * STACK_TEXT_BYTES;

	if (offset >= t->text_bytes)
		return STACK_STOP;
	__u64 bytes = stack_at_most(t->text_bytes - offset, STACK_TEXT_BYTES);
	if (bpf_probe_read_user(text->bytes, bytes, (void *)(t->text_address + offset)))
		return STACK_STOP;
	text->offset = offset;
	if (bpf_ringbuf_output(&stack_ring, text, sizeof(*text) - STACK_TEXT_BYTES + bytes, BPF_RB_NO_WAKEUP))
		t->ring_full = 1;
	return t->ring_full ? STACK_STOP : STACK_CONTINUE;
}

__noinline int python_send_part(struct stack_thread *t, __u64 object, __u32 part)
{
	if (!t)
		return 0;
	struct stack_text *text = (void *)&t->window;
	__u32 pieces = PYTHON_MAX_LINE_TABLE / STACK_TEXT_BYTES;
	__u64 data = PYTHON_BYTES_DATA;

	text->part = part;
	text->char_bytes = 1;
	if (part != PYTHON_LINES) {
		// From bit 2: three bits of character size, then "compact", then "ASCII".
		__u64 state = stack_read_word(object + PYTHON_STRING_STATE);
		if (!(state & 1 << 5))
			return 0;
		text->char_bytes = state >> 2 & 7;
		data = state & 1 << 6 ? t->runtime.python.ascii_data : t->runtime.python.unicode_data;
		pieces = 1;
	}
	t->text_address = object + data;
	t->text_bytes = stack_read_word(object + PYTHON_SIZE_FIELD) * text->char_bytes;

	struct stack_thread *context = t;
	bpf_loop(pieces, python_send_piece, &context, 0);
	return 0;
}

// Sends the names of the code object in t->object, unless that was done before.
static __always_inline void python_send_code(struct stack_thread *t, __u64 identity)
{
	__u32 zero = 0;
	struct stack_sent_codes *codes = bpf_map_lookup_elem(&stack_codes, &zero);
	struct stack_text *text = (void *)&t->window;
	__u64 mark = stack_mix(identity, t->sample.header.process);

	if (!codes)
		return;
	__u64 *sent = &codes->marks[mark % STACK_CODES_REMEMBERED];
	if (*sent == mark)
		return;

	t->window_end = 0;
	text->header = t->sample.header;
	text->header.kind = STACK_RECORD_TEXT;
	text->code = identity;
	text->first_line = python_field(t, __u32, code_first_line);
	python_send_part(t, python_field(t, __u64, code_name), PYTHON_NAME);
	python_send_part(t, python_field(t, __u64, code_file), PYTHON_FILE);
	python_send_part(t, python_field(t, __u64, code_lines), PYTHON_LINES);
	if (!t->ring_full)
		*sent = mark;
}

// Before 3.12 code objects have no serial number, and a loop that compiles and runs
// source text gets the same addresses each time. Their file names tell them apart.
static __always_inline __u64 python_mix_file_name(struct stack_thread *t, __u64 hash)
{
	const int words = 16;

	t->window_end = 0;
	__builtin_memset(&t->window, 0, words * 8);
	bpf_probe_read_user_str(&t->window, words * 8,
				(void *)(python_field(t, __u64, code_file) + t->runtime.python.ascii_data));
#pragma nounroll
	for (int i = 0; i < words; i++)
		hash = stack_mix(hash, t->window.words[i]);
	return hash;
}

// Puts a code object's identity in t->cursor: unlike its address, that is not reused.
__noinline int python_identify_code(struct stack_thread *t, __u64 code)
{
	if (!t || bpf_probe_read_user(t->object, PYTHON_CODE_BYTES, (void *)code))
		return false;

	__u32 first_line = python_field(t, __u32, code_first_line);
	__u64 identity = stack_mix(stack_mix(0, code), first_line);
	identity = stack_mix(identity, python_field(t, __u64, code_name));
	identity = stack_mix(identity, python_field(t, __u64, code_file));
	identity = stack_mix(identity, python_field(t, __u64, code_lines));
	if (t->runtime.python.code_version != PYTHON_ABSENT)
		identity = stack_mix(identity, python_field(t, __u32, code_version));
	else if (first_line <= 1)
		identity = python_mix_file_name(t, identity);

	t->cursor = identity | 1;
	if (t->sending)
		python_send_code(t, identity | 1);
	return true;
}

// Leaves the frame at t->frame in t->object.
__noinline int python_load_frame(struct stack_thread *t)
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

static __always_inline bool python_add_frame(struct stack_thread *t, __u64 code, __u64 instruction)
{
	__u64 slot = stack_at_most(stack_mix(0, code) % PYTHON_RECENT_CODES, PYTHON_RECENT_CODES - 1);

	if (t->recent_codes[slot].address != code) {
		if (!python_identify_code(t, code))
			return false;
		t->recent_codes[slot].address = code;
		t->recent_codes[slot].identity = t->cursor;
	}
	stack_add_frame(t, t->recent_codes[slot].identity, instruction);
	return true;
}

static long python_walk_frame(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	struct python_layout *layout = &t->runtime.python;
	__u64 frame = t->frame;

	if (!frame || !python_load_frame(t))
		return STACK_STOP;
	__u64 previous = python_field(t, __u64, frame_previous);

	if (layout->frame_owner != PYTHON_ABSENT && python_field(t, __u8, frame_owner) >= PYTHON_FIRST_SHIM_OWNER) {
		stack_add_frame(t, 0, frame);
		t->frame = previous;
		return STACK_CONTINUE;
	}

	__u64 code = python_field(t, __u64, frame_code) & ~7; // 3.14 keeps tags in the low bits
	__u64 instruction = python_field(t, __u64, frame_instruction) - code - layout->code_instructions;
	bool is_entry = layout->frame_is_entry != PYTHON_ABSENT && python_field(t, __u8, frame_is_entry);
	if (layout->frame_lasti != PYTHON_ABSENT) {
		instruction = (__s64)python_field(t, __s32, frame_lasti) * 2;
		is_entry = true;
	}
	if (!code || !python_add_frame(t, code, instruction))
		return STACK_STOP;
	if (is_entry && t->sending) {
		stack_add_frame(t, 0, t->cframe);
		t->cframe = stack_read_word(t->cframe + layout->cframe_previous);
	}
	t->frame = previous;
	return STACK_CONTINUE;
}

static __always_inline void python_walk(struct stack_thread *t)
{
	struct python_layout *layout = &t->runtime.python;

	if (!python_load_state(t))
		return;
	t->cframe = python_field(t, __u64, state_cframe);
	if (layout->state_frame != PYTHON_ABSENT)
		t->frame = python_field(t, __u64, state_frame);
	else
		t->frame = stack_read_word(t->cframe + layout->cframe_frame);
#pragma unroll
	for (int i = 0; i < PYTHON_RECENT_CODES; i++)
		t->recent_codes[i].address = 0;
	t->window_end = 0;
	bpf_loop(STACK_MAX_MANAGED, python_walk_frame, &t, 0);
}
