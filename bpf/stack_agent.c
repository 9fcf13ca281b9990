/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Takes the stack of a call, in the agent. A wrong read here would crash the program, so
// memory is read in place only where the program itself relies on it. A known stack needs
// nothing else, and so no system call.

#include "stack_agent.h"
#include "../internal/source/agent/lib/system.h"

typedef uint8_t __u8;
typedef uint16_t __u16;
typedef uint32_t __u32;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;
#define __always_inline inline __attribute__((always_inline))

#include "stack_state.h"

#define STACK_FUNCTION static inline
#define LONGEST_CHAIN 32
#ifdef STACK_ARM64
#define NR_GETPID 172
#define NR_PROCESS_VM_READV 270
#else
#define NR_GETPID 39
#define NR_PROCESS_VM_READV 310
#endif

#define OUTSIDE extern __attribute__((weak, visibility("default")))
OUTSIDE __u64 pthread_self(void);
OUTSIDE void *__libc_stack_end;
OUTSIDE int Py_IsFinalizing(void), _Py_IsFinalizing(void);
OUTSIDE void _vgnU_freeres(int); // in the library that valgrind preloads

// The tracer changes its tables while we read them. An entry's version is odd while it is valid.
struct entry_head {
	__u32 version, next;
};

#define ENTRY(key_type, value_type)     \
	struct {                        \
		struct entry_head head; \
		key_type key;           \
		value_type value;       \
	}

struct stack_area {
	struct stack_sent_codes codes;
	ENTRY(struct stack_node_key, struct stack_node) nodes[STACK_TABLE_NODES];
	ENTRY(struct stack_id_key, __u32) ids[STACK_TABLE_IDS];
	ENTRY(__u64, struct stack_runtime) runtimes[STACK_TABLE_RUNTIMES];
	__u32 nodes_heads[STACK_TABLE_NODES], ids_heads[STACK_TABLE_IDS], runtimes_heads[STACK_TABLE_RUNTIMES];
	struct stack_shared shared;
};

struct scratch {
	struct stack_thread thread;
	struct stack_area *area;
	const __u8 *view;
};

#define scratch_of(t) ((struct scratch *)(t))
#define stack_viewed(t, offset) (scratch_of(t)->view + (offset))
#define stack_sent_codes(t) (&scratch_of(t)->area->codes)
#define stack_output stack_emit
#define stack_loop(count, callback, context) \
	for (__u32 turn = 0; turn < (count) && callback(turn, context) == STACK_CONTINUE; turn++) {}

static inline __u64 stack_at_most(__u64 value, __u64 limit)
{
	return value < limit ? value : limit;
}

static bool stack_read(void *to, __u64 bytes, __u64 address)
{
	// valgrind would object to the unset bytes of a stack, but does not see the kernel copy them.
	if (_vgnU_freeres) {
		__u64 local[] = {(__u64)to, bytes}, remote[] = {address, bytes};
		return sys(NR_PROCESS_VM_READV, sys(NR_GETPID, 0, 0, 0, 0, 0, 0), (long)local, 1, (long)remote, 1, 0) == (long)bytes;
	}
	if (!readable(address, bytes))
		return false;
	__builtin_memcpy(to, (void *)address, bytes);
	return true;
}

static inline __u64 stack_read_word(struct stack_thread *t, __u64 address)
{
	__u64 word = 0;

	if (!t->careful && address >= STACK_PAGE)
		return *(__u64 *)address;
	stack_read(&word, sizeof(word), address);
	return word;
}

static void stack_read_string(struct stack_thread *t, void *to, __u64 bytes, __u64 address)
{
	const char *from = (const char *)address;

	if (t->careful && !readable(address, bytes))
		return;
	for (__u64 i = 0; i + 1 < bytes && from[i]; i++)
		((char *)to)[i] = from[i];
}

static bool stack_load_window(struct stack_thread *t, __u64 start, __u64 bytes)
{
	bool loaded = stack_read(&t->window, bytes, start);

	t->window_start = start;
	t->window_end = loaded ? start + bytes : start;
	return loaded;
}

static inline bool stack_view(struct stack_thread *t, __u64 address, __u64 bytes)
{
	scratch_of(t)->view = t->careful ? t->object : (const __u8 *)address;
	return address >= STACK_PAGE && (!t->careful || stack_read(t->object, bytes, address));
}

static inline bool stack_view_frame(struct stack_thread *t)
{
	return stack_view(t, t->frame, PYTHON_FRAME_BYTES);
}

static bool stack_output_block(struct stack_thread *t, __u64 address, __u64 *words)
{
	struct stack_block block;

	block.header = t->sample.header;
	block.header.kind = STACK_RECORD_BLOCK;
	block.address = address;
	__builtin_memcpy(block.bytes, words, STACK_BLOCK);
	return stack_emit(&block, sizeof(block));
}

#include "stack_walk.h"

typedef __u64 __attribute__((may_alias)) key_word;

// Returns the valid entry with a key, or NULL. What is read of it counts only while is_unchanged.
static __always_inline void *find_entry(const __u32 *heads, void *entries, __u32 count, size_t entry_bytes, const key_word *key,
					size_t words, __u32 *version)
{
	__u64 hash = 0;

	for (size_t i = 0; i < words; i++)
		hash = stack_mix(hash, key[i]);
	__u32 link = __atomic_load_n(&heads[hash % count], __ATOMIC_ACQUIRE);
	for (int step = 0; link && link <= count && step < LONGEST_CHAIN; step++) {
		struct entry_head *head = (void *)((char *)entries + (link - 1) * entry_bytes);
		__u64 difference = 0;

		*version = __atomic_load_n(&head->version, __ATOMIC_ACQUIRE);
		for (size_t i = 0; i < words; i++)
			difference |= ((key_word *)(head + 1))[i] ^ key[i];
		if (!difference && *version & 1)
			return head;
		link = __atomic_load_n(&head->next, __ATOMIC_ACQUIRE);
	}
	return NULL;
}

#define find(area, table, key, version)                                                                            \
	((__typeof__(&(area)->table[0]))find_entry((area)->table##_heads, (area)->table,                           \
						   sizeof((area)->table) / sizeof((area)->table[0]),               \
						   sizeof((area)->table[0]), (key_word *)(key), sizeof(*(key)) / 8, version))

static inline bool is_unchanged(const struct entry_head *head, __u32 version)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&head->version, __ATOMIC_RELAXED) == version;
}

// Reads each word only once those before it have matched, as an unwinder would. So it stays on
// the thread's stack, or the fiber's. Returns the leaf, or 0.
static __u32 recognise(struct stack_thread *t, struct stack_area *area)
{
	const __u64 *stack = (const __u64 *)t->sample.sp;
	// A copy in registers: reading two fields that were just stored as one word would stall.
	struct stack_node_key key = {t->key.process, t->key.parent, t->key.place, t->key.value};

	for (int depth = 0; depth < STACK_MAX_NODES; depth++) {
		__u32 version, place;
		__auto_type entry = find(area, nodes, &key, &version);
		if (!entry)
			return 0;
		const struct stack_node *node = &entry->value;
		__u32 id = node->id, is_leaf = node->is_leaf, count = stack_at_most(node->count, STACK_NODE_SLOTS);

		key.value = 0;
		for (place = 0; place < count; place++) {
			__u64 slot = node->slots[place], word = slot & 0xffff;
			if (!is_unchanged(&entry->head, version))
				return 0;
			__u64 value = word == STACK_SLOT_BP ? t->sample.bp : stack[word];
			if ((value << 16 | word) != slot) {
				key.value = value << 16 >> 16;
				break;
			}
		}
		if (!is_unchanged(&entry->head, version))
			return 0;
		if (place == count && is_leaf)
			return id;
		key.parent = id;
		key.place = place;
	}
	return 0;
}

// An interpreter that shuts down frees the frames of its daemon threads under them.
static bool python_may_be_ending(void)
{
	return Py_IsFinalizing ? Py_IsFinalizing() : !_Py_IsFinalizing || _Py_IsFinalizing();
}

// Returns the ID of a known stack, or 0.
static __u32 identify(struct stack_thread *t, struct stack_area *area)
{
	__u64 process = t->sample.header.process;
	__u32 version;
	__auto_type runtime = find(area, runtimes, &process, &version);

	stack_begin(t, &area->shared, runtime ? &runtime->value : NULL);
	t->sample.leaf = recognise(t, area);
	if (runtime) {
		t->careful = runtime->value.language == STACK_PYTHON && python_may_be_ending();
		stack_hash_managed(t, &runtime->value);
	}
	if (!t->sample.leaf)
		return 0;

	struct stack_id_key key = {t->sample.managed_hash, process, t->sample.leaf};
	__auto_type named = find(area, ids, &key, &version);
	if (!named)
		return 0;
	__u32 id = named->value;
	return is_unchanged(&named->head, version) ? id : 0;
}

// The program may be gone before its stack is unwound, so the tracer must see its libraries first.
static bool wait_if_code_is_new(__u32 serial)
{
	static __u64 seen;
	__u64 state = (__u64)serial << 32 | (__u32)(stack_load_count() + stack_unload_count());

	if (__atomic_load_n(&seen, __ATOMIC_RELAXED) == state)
		return false;
	stack_wait_for_look();
	__atomic_store_n(&seen, state, __ATOMIC_RELAXED);
	return true;
}

size_t stack_scratch_bytes(void)
{
	return sizeof(struct scratch);
}

uint32_t stack_take(void *memory, void *scratch, uint32_t serial, uint32_t tid, uint64_t ip, uint64_t sp, uint64_t fp,
		    uint64_t size)
{
	struct stack_area *area = memory;
	struct stack_thread *t = scratch;
	struct stack_sample *sample = &t->sample;

	// After a fork, or in a new thread, the tracer has none of the blocks that were sent before.
	if (sample->header.process != serial || sample->header.thread != tid) {
		sample->header.process = serial;
		sample->header.thread = tid;
		t->copy_seed = 0;
		t->thread_pointer = pthread_self ? pthread_self() : 0;
		t->thread_register = (__u64)__builtin_thread_pointer();
		t->main_stack_end = &__libc_stack_end ? (__u64)__libc_stack_end : 0;
	}
	scratch_of(t)->area = area;
	sample->ip = ip;
	sample->sp = sp;
	sample->bp = fp;
	sample->size = size;

	__u32 id = identify(t, area);
	if (!id && wait_if_code_is_new(serial))
		id = identify(t, area);
	return id ? id : stack_send(t, &area->shared, tid, now());
}

void stack_code_changed(void *memory, uint32_t serial)
{
	static __u64 seen;
	struct stack_area *area = memory;
	__u64 unloads = stack_unload_count();

	if (__atomic_exchange_n(&seen, unloads, __ATOMIC_RELAXED) == unloads)
		return;
	// We do not know where the library lay, so any address may now mean something else.
	struct stack_mapping mapping = {{STACK_RECORD_MAPPING, serial, 0, 0}, now(), 1, INT64_MAX};
	__sync_fetch_and_add(&area->shared.epochs[serial % STACK_EPOCHS], 1);
	stack_emit(&mapping, sizeof(mapping));
}
