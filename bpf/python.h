/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Walks the calling thread's CPython frames. They are read here because they, and
// the code objects that name them, may be gone before user space could look.
#pragma once

// glibc keeps the values of the first 32 pthread keys in the thread's
// control block, each after a sequence number. The thread register leads to a list of each
// module's thread-local variables.
#ifdef STACK_ARM64
#define GLIBC_KEY_VALUES 0x118
#define GLIBC_MODULE_LIST 0
#else
#define GLIBC_KEY_VALUES 0x318
#define GLIBC_MODULE_LIST 8
#endif
#define GLIBC_MODULE_STRIDE 16

#define PYTHON_FIRST_WITHOUT_KEY 15
#define PYTHON_PLACE_WORDS 64
#define PYTHON_MODULES_TRIED 14 // every thread has room for as many
#define PYTHON_COLLECTING 2 // stands for the garbage collector: a code object's identity is odd
#define PYTHON_CODE_BYTES 160
#define PYTHON_FIRST_SHIM_OWNER 3 // such frames mark an entry from C, and lie on the C stack
#define PYTHON_MAX_LINE_TABLE (32 * STACK_TEXT_BYTES)

// The same in every supported version.
#define PYTHON_STATE_INTERPRETER 16
#define PYTHON_SIZE_FIELD 16
#define PYTHON_STRING_STATE 32
#define PYTHON_BYTES_DATA 32

#define python_field(t, type, field) (*(const type *)stack_viewed(t, (t)->runtime.python.field))

// Python records pthread_self in the thread's state.
static __always_inline bool python_is_own_state(struct stack_thread *t, __u64 state)
{
	return stack_view(t, state, PYTHON_OBJECT_BYTES + 8) && python_field(t, __u64, state_thread_id) == t->thread_pointer;
}

// The state is kept in a place: before 3.15 that is 0, the values of the pthread keys; since then
// the block of thread-local variables of one of the first modules. Returns 0 if there is none.
static __always_inline __u64 python_place_address(struct stack_thread *t, __u64 place)
{
	if (!place)
		return t->thread_pointer + GLIBC_KEY_VALUES;
	__u64 modules = stack_read_word(t, t->thread_register + GLIBC_MODULE_LIST);
	__u64 block = stack_read_word(t, modules + place * GLIBC_MODULE_STRIDE);
	return block == (__u64)-1 ? 0 : block;
}

static long python_try_word(__u32 word, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	__u64 state = t->window.words[word % PYTHON_PLACE_WORDS];

	if (state < STACK_PAGE || !python_is_own_state(t, state))
		return STACK_CONTINUE;
	t->state_slot = t->cursor * PYTHON_PLACE_WORDS + word + 1;
	return STACK_STOP;
}

static long python_try_place(__u32 index, struct stack_thread **context)
{
	struct stack_thread *t = *context;
	__u64 address = python_place_address(t, t->cursor), rest_of_page = STACK_PAGE - address % STACK_PAGE;

	if (address && (stack_load_window(t, address, PYTHON_PLACE_WORDS * 8) || stack_load_window(t, address, rest_of_page)))
		stack_loop(stack_at_most((t->window_end - address) / 8, PYTHON_PLACE_WORDS), python_try_word, context);
	t->cursor++;
	return t->state_slot ? STACK_STOP : STACK_CONTINUE;
}

// Leaves the thread's own state in view. It is found where the GILState API keeps it, so the
// thread need not hold the GIL.
static __always_inline bool python_load_state(struct stack_thread *t)
{
	__u64 known = t->runtime.python.state_slot;
	bool in_variables = t->runtime.python.minor >= PYTHON_FIRST_WITHOUT_KEY;

	t->cursor = in_variables;
	if (known) {
		t->cursor = (known - 1) / PYTHON_PLACE_WORDS;
		__u64 address = python_place_address(t, t->cursor);
		__u64 state = address ? stack_read_word(t, address + (known - 1) % PYTHON_PLACE_WORDS * 8) : 0;
		// The variable that we found first may be the one that is set only under the GIL.
		if (!state && (!address || !in_variables))
			return false;
		if (state && python_is_own_state(t, state))
			return true;
	}
	t->careful = 1;
	t->state_slot = 0;
	stack_loop(in_variables && !known ? PYTHON_MODULES_TRIED : 1, python_try_place, &t);
	if (t->state_slot)
		t->runtime.python.state_slot = t->state_slot;
	return t->state_slot;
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
	if (!stack_read(text->bytes, bytes, t->text_address + offset))
		return STACK_STOP;
	text->offset = offset;
	if (!stack_output(text, sizeof(*text) - STACK_TEXT_BYTES + bytes))
		t->ring_full = 1;
	return t->ring_full ? STACK_STOP : STACK_CONTINUE;
}

STACK_FUNCTION int python_send_part(struct stack_thread *t, __u64 object, __u32 part)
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
		__u64 state = stack_read_word(t, object + PYTHON_STRING_STATE);
		if (!(state & 1 << 5))
			return 0;
		text->char_bytes = state >> 2 & 7;
		data = state & 1 << 6 ? t->runtime.python.ascii_data : t->runtime.python.unicode_data;
		pieces = 1;
	}
	t->text_address = object + data;
	t->text_bytes = stack_read_word(t, object + PYTHON_SIZE_FIELD) * text->char_bytes;

	struct stack_thread *context = t;
	stack_loop(pieces, python_send_piece, &context);
	return 0;
}

// Sends the names of the code object in view, unless that was done before.
static __always_inline void python_send_code(struct stack_thread *t, __u64 identity)
{
	struct stack_sent_codes *codes = stack_sent_codes(t);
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
	text->globals = t->globals;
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
	stack_read_string(t, &t->window, words * 8, python_field(t, __u64, code_file) + t->runtime.python.ascii_data);
#pragma nounroll
	for (int i = 0; i < words; i++)
		hash = stack_mix(hash, t->window.words[i]);
	return hash;
}

// Puts a code object's identity in t->cursor: unlike its address, that is not reused.
STACK_FUNCTION int python_identify_code(struct stack_thread *t, __u64 code)
{
	if (!t || !stack_view(t, code, PYTHON_CODE_BYTES))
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

	if (!frame || !stack_view_frame(t))
		return STACK_STOP;
	__u64 previous = python_field(t, __u64, frame_previous);

	if (layout->frame_owner != PYTHON_ABSENT && python_field(t, __u8, frame_owner) >= PYTHON_FIRST_SHIM_OWNER) {
		stack_add_frame(t, 0, frame);
		t->frame = previous;
		return STACK_CONTINUE;
	}

	__u64 code = python_field(t, __u64, frame_code) & ~7; // 3.14 keeps tags in the low bits
	__u64 instruction;
	bool is_entry = layout->frame_is_entry != PYTHON_ABSENT && python_field(t, __u8, frame_is_entry);
	if (layout->frame_lasti != PYTHON_ABSENT) {
		instruction = (__s64)python_field(t, __s32, frame_lasti) * 2;
		is_entry = true;
	} else {
		instruction = python_field(t, __u64, frame_instruction) - code - layout->code_instructions;
	}
	t->globals = python_field(t, __u64, frame_globals);
	if (!code || !python_add_frame(t, code, instruction))
		return STACK_STOP;
	if (is_entry && t->sending) {
		stack_add_frame(t, 0, t->cframe);
		t->cframe = stack_read_word(t, t->cframe + layout->cframe_previous);
	}
	t->frame = previous;
	return STACK_CONTINUE;
}

static __always_inline void python_walk(struct stack_thread *t)
{
	struct python_layout *layout = &t->runtime.python;

	if (!python_load_state(t))
		return;
	__u64 interpreter = *(const __u64 *)stack_viewed(t, PYTHON_STATE_INTERPRETER);
	if (interpreter && (__u32)stack_read_word(t, interpreter + layout->collecting) == 1)
		stack_add_frame(t, PYTHON_COLLECTING, 0);
	if (layout->state_cframe != PYTHON_ABSENT)
		t->cframe = python_field(t, __u64, state_cframe);
	if (layout->state_frame != PYTHON_ABSENT)
		t->frame = python_field(t, __u64, state_frame);
	else
		t->frame = stack_read_word(t, t->cframe + layout->cframe_frame);
#pragma unroll
	for (int i = 0; i < PYTHON_RECENT_CODES; i++)
		t->recent_codes[i].address = 0;
	t->window_end = 0;
	stack_loop(STACK_MAX_MANAGED, python_walk_frame, &t);
}
