/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// The records, tables and per-thread state of stack capture, for the probes and the agent
// alike. internal/stacks/capture is the other side of each.
#pragma once

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define STACK_ARM64
#endif

#define STACK_PAGE 4096 // the unit in which memory is read: the kernel's pages may be larger
#define STACK_BLOCK 256		  // the unit in which a stack is sent
#define STACK_BLOCKS_REMEMBERED 256
#define STACK_MAX_PAGES 64	  // 256 KiB of stack
#define STACK_MAX_MANAGED 1024	  // Python or Go frames
#define STACK_NODE_SLOTS 52	  // so that a map element stays within 512 bytes
#define STACK_MAX_NODES 128	  // on the way to one leaf
#define STACK_TABLE_NODES 32768
#define STACK_TABLE_IDS 65536
#define STACK_TABLE_RUNTIMES 4096
#define STACK_TOKEN_SAMPLE 0x80000000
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
	__u64 globals;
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
	__u64 size; // the larger, the later it is dropped in a flood; all ones for a call that failed
	__u64 end; // of the copied stack
	__u64 unreadable; // a bit for each page, from sp's own
	__u64 start_stack; // 0 from the agent, whose process waits while we look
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

enum stack_language { STACK_NATIVE, STACK_PYTHON, STACK_GO, STACK_JIT };

#define PYTHON_ABSENT 0xffff

// Offsets in the interpreter's structures, or PYTHON_ABSENT.
struct python_layout {
	__u16 minor; // the version
	__u16 state_thread_id, state_frame, state_cframe;
	__u16 cframe_frame, cframe_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_lasti, frame_owner, frame_is_entry, frame_globals;
	__u16 code_first_line, code_file, code_name, code_lines, code_version, code_instructions;
	__u16 collecting; // in the interpreter's state
	__u16 ascii_data, unicode_data;
	__u16 state_slot; // 1 + where threads keep their state, once that has been found
};

struct stack_runtime {
	__u32 language;
	__s32 go_tls_g;
	__u32 go_curg; // in the runtime's m
	struct python_layout python;
};

struct stack_shared {
	__u32 next_token;
	// Counts the code that processes have mapped. Those that share a counter only
	// have their stacks learnt again more often.
	__u32 epochs[STACK_EPOCHS];
};

#define STACK_CODES_REMEMBERED 16384

// The Python code objects that user space has. It clears this before it drops any.
struct stack_sent_codes {
	__u64 marks[STACK_CODES_REMEMBERED];
};

#define PYTHON_OBJECT_BYTES 176 // the furthest field that we read of any object
#define PYTHON_FRAME_BYTES 104
#define PYTHON_RECENT_CODES 32

// The state of every loop lives here and not on the BPF stack: the verifier does not
// track a map value's contents, so it needs only one pass over each loop.
struct stack_thread {
	struct stack_sample sample;
	struct stack_runtime runtime;
	struct stack_node_key key;
	__u64 thread_pointer; // what pthread_self returns
	__u64 thread_register;
	__u64 main_stack_end;
	__u64 window_start, window_end; // the memory that is in window
	__u64 cursor;
	__u64 frame, cframe, globals;
	__u64 text_address, text_bytes;
	__u64 copy_seed; // when the thread last sent its whole stack
	__u32 sending; // 0 while the frames are only being hashed
	__u32 ring_full;
	__u32 state_slot;
	__u32 careful; // the next pointers may be wild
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

static __always_inline bool stack_in_window(struct stack_thread *t, __u64 start, __u64 end)
{
	return start >= t->window_start && end <= t->window_end;
}
