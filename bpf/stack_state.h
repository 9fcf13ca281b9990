/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// The maps, records and per-thread state of stack capture. internal/stacks/capture
// is the other side of each.
#pragma once

#define STACK_PAGE 4096
#define STACK_BLOCK 256		  // the unit in which a stack is sent
#define STACK_BLOCKS_REMEMBERED 256
#define STACK_MAX_PAGES 64	  // 256 KiB of stack
#define STACK_MAX_MANAGED 1024	  // Python or Go frames
#define STACK_NODE_SLOTS 52	  // so that a map element stays within 512 bytes
#define STACK_RING_BYTES (4 << 20)
#define STACK_EPOCHS 4096
#define STACK_TEXT_BYTES 2048

enum stack_record_kind {
	STACK_RECORD_BLOCK = 1,
	STACK_RECORD_FRAME,
	STACK_RECORD_TEXT,
	STACK_RECORD_SAMPLE,
	STACK_RECORD_MAPPING,
};

struct stack_header {
	__u32 kind;
	__u32 process;
	__u32 thread;
	__u32 token;
};

// A piece of the thread's stack that changed since it was last sent.
struct stack_block {
	struct stack_header header;
	__u64 address;
	__u8 bytes[STACK_BLOCK];
};

// A Python or Go frame. With code 0, position is instead the place on the native
// stack of the interpreter loop that ran the frames before it.
struct stack_frame {
	struct stack_header header;
	__u64 code;
	__u64 position;
};

enum python_part { PYTHON_NAME, PYTHON_FILE, PYTHON_LINES };

// A piece of a Python code object's name, file name or line table.
struct stack_text {
	struct stack_header header;
	__u64 code;
	__u32 first_line;
	__u32 offset;
	__u32 part;
	__u32 char_bytes;
	__u8 bytes[STACK_TEXT_BYTES];
};

// Ends the records of one stack.
struct stack_sample {
	struct stack_header header;
	__u64 time;
	__u64 ip, sp, bp;
	__u64 size;
	__u64 end; // of the copied stack
	__u64 unreadable; // a bit for each page, from sp's own
	__u64 start_stack;
	__u64 managed_hash;
	__u32 epoch;
	__u32 leaf;	  // the node that recognised the native frames, which were then not copied
	__u8 language;
	__u8 managed_cut;
	__u16 python_minor;
};

struct stack_mapping {
	struct stack_header header;
	__u64 time;
	__u64 start, length;
};

// Known stacks form a tree. A node lists the words that the unwinder read for one
// stack, in order; a stack that has another value in one of them goes on at the
// child for that place and value. Unwinding is deterministic, so a stack that
// reaches a leaf has that leaf's frames.
struct stack_node_key {
	__u32 process;
	__u32 parent; // for a root: the epoch
	__u64 place;  // for a root: sp
	__u64 value;  // for a root: ip
};

#define STACK_SLOT_BP 0xffff // stands for the register, not for a word of the stack

struct stack_node {
	__u32 id;
	__u16 is_leaf;
	__u16 count;
	__u32 first_word, words;       // the part of the stack that holds its slots
	__u64 slots[STACK_NODE_SLOTS]; // value << 16 | words above sp
};

struct stack_id_key {
	__u64 managed_hash;
	__u32 process;
	__u32 leaf;
};

// Forked children share these with their parent, and so need no preparation.
struct stack_image_key {
	__u64 start_stack, start_code, end_code;
};

enum stack_language { STACK_NATIVE, STACK_PYTHON, STACK_GO };

#define PYTHON_ABSENT 0xffff

// Offsets in the interpreter's structures, or PYTHON_ABSENT.
struct python_layout {
	__u16 minor; // the version
	__u16 state_thread_id, state_frame, state_cframe;
	__u16 cframe_frame, cframe_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_lasti, frame_owner, frame_is_entry;
	__u16 code_first_line, code_file, code_name, code_lines, code_version, code_instructions;
	__u16 ascii_data, unicode_data;
	__u16 tss_key; // 1 + the pthread key of the thread state, once a probe has found it
};

struct stack_runtime {
	__u32 language;
	__s32 go_tls_g;
	__u32 go_curg; // in the runtime's m
	struct python_layout python;
};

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

STACK_TABLE(stack_nodes, struct stack_node_key, struct stack_node, 32768);
STACK_TABLE(stack_ids, struct stack_id_key, __u32, 65536);
STACK_TABLE(stack_runtimes, struct stack_image_key, struct stack_runtime, 4096);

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

struct stack_shared {
	__u32 next_token;
	// Counts the code that processes have mapped. Those that share a counter only
	// have their stacks learnt again more often.
	__u32 epochs[STACK_EPOCHS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_shared);
} stack_shared SEC(".maps");

#define STACK_CODES_REMEMBERED 16384

// The Python code objects that user space has. It clears this before it drops any.
struct stack_sent_codes {
	__u64 marks[STACK_CODES_REMEMBERED];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_sent_codes);
} stack_codes SEC(".maps");

#define PYTHON_OBJECT_BYTES 176 // the furthest field that we read of any object
#define PYTHON_RECENT_CODES 32

// The state of every loop lives here and not on the BPF stack: the verifier does not
// track a map value's contents, so it needs only one pass over each loop.
struct stack_thread {
	struct stack_sample sample;
	struct stack_runtime runtime;
	struct stack_node_key key;
	__u64 thread_pointer;
	__u64 window_start, window_end; // the memory that is in window
	__u64 cursor;
	__u64 frame, cframe;
	__u64 text_address, text_bytes;
	__u64 copy_seed; // when the thread last sent its whole stack
	__u32 sending; // 0 while the frames are only being hashed
	__u32 ring_full;
	struct {
		__u64 address, identity;
	} recent_codes[PYTHON_RECENT_CODES];
	__u8 object[PYTHON_OBJECT_BYTES + 8];
	__u64 block_hashes[STACK_BLOCKS_REMEMBERED];
	union {
		__u64 words[STACK_PAGE / 8];
		__u8 bytes[STACK_PAGE + 8];
	} window;
};

// What bpf_loop's callbacks return.
enum { STACK_CONTINUE, STACK_STOP };

static __always_inline __u64 stack_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ (hash >> 29);
}

// Returns 0 for memory that cannot be read.
static __always_inline __u64 stack_read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

// Bounds a value in a way that the compiler cannot hide from the verifier.
static __always_inline __u64 stack_at_most(__u64 value, const __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

static __always_inline bool stack_in_window(struct stack_thread *t, __u64 start, __u64 end)
{
	return start >= t->window_start && end <= t->window_end;
}

static __always_inline bool stack_load_window(struct stack_thread *t, __u64 start, __u64 bytes)
{
	bytes = stack_at_most(bytes, STACK_PAGE);
	bool loaded = !bpf_probe_read_user(&t->window, bytes, (void *)start);

	t->window_start = start;
	t->window_end = loaded ? start + bytes : start;
	return loaded;
}

static __always_inline struct stack_shared *stack_shared_state(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&stack_shared, &zero);
}

// Returns NULL, and spoils the sample, if the ring is full.
static __always_inline void *stack_reserve(struct stack_thread *t, __u32 kind, const __u64 bytes)
{
	struct stack_header *header = bpf_ringbuf_reserve(&stack_ring, bytes, 0);

	if (!header) {
		t->ring_full = 1;
		return NULL;
	}
	*header = t->sample.header;
	header->kind = kind;
	return header;
}

static __always_inline void stack_add_frame(struct stack_thread *t, __u64 code, __u64 position)
{
	if (code)
		t->sample.managed_hash = stack_mix(stack_mix(t->sample.managed_hash, code), position);
	if (!t->sending)
		return;

	struct stack_frame *frame = stack_reserve(t, STACK_RECORD_FRAME, sizeof(*frame));
	if (!frame)
		return;
	frame->code = code;
	frame->position = position;
	bpf_ringbuf_submit(frame, BPF_RB_NO_WAKEUP);
}
