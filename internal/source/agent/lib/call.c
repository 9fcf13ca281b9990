/* Reads what a hook's row names of a call, and reports it. */
#include "agent.h"

/* A stub's frame. The copied arguments come first, where the real function expects them. */
struct call {
	uint64_t stack_args[STACK_ARGS];
	uint64_t registers[9];
	uint64_t stub;
	uint8_t vectors[128];

	uint64_t ip, sp, fp; /* the caller's, as they will be after the return */
	const struct hook *hook;
	struct pending outer;
	bool unreported;
	struct call_record record;
	uint64_t values[MAX_VALUES];
};

_Static_assert(offsetof(struct call, registers) == FRAME_REGISTERS && offsetof(struct call, stub) == FRAME_STUB &&
		       offsetof(struct call, vectors) == FRAME_VECTORS && sizeof(struct call) <= FRAME_BYTES,
	       "frame.h is out of date");

struct next_step {
	uint64_t target;
	uint64_t follow; /* call it and then leave_call(), instead of jumping there */
};

static bool can_read(const struct call *call, uint64_t address, size_t bytes)
{
	/* Most pointers are to the caller's variables, on the page that it is running on. */
	uint64_t page = (call->sp - 1) & -PAGE;

	return likely(address - page <= PAGE - bytes && bytes <= PAGE) || (address >= PAGE && readable(address, bytes));
}

/* A fiber's stack may end just above its first function's frame. */
static void copy_stack_args(struct call *call)
{
	const uint64_t *from = (const void *)call->sp;

	if (can_read(call, call->sp, sizeof(call->stack_args)))
		__builtin_memcpy_inline(call->stack_args, from, sizeof(call->stack_args));
	else
		memcpy(call->stack_args, from, -call->sp % PAGE);
}

/* The copies belong to the function, which may change them. */
static uint64_t argument(const struct call *call, uint32_t number)
{
	if (likely(number <= REGISTER_ARGS))
		return call->registers[number - 1];
	return ((const uint64_t *)call->sp)[number - 1 - REGISTER_ARGS];
}

static bool read_number(const struct call *call, uint64_t pointer, uint32_t offset, uint8_t width, uint64_t *number)
{
	*number = 0;
	if (!pointer || !can_read(call, pointer + offset, width))
		return false;
	memcpy(number, (const void *)(pointer + offset), width);
	return true;
}

static uint64_t find_in_chain(const struct call *call, uint64_t link, uint32_t wanted)
{
	uint64_t tag;

	for (int i = 0; i < MAX_CHAIN_LINKS && read_number(call, link, 0, 4, &tag); i++) {
		if (tag == wanted)
			return link;
		read_number(call, link, 8, 8, &link);
	}
	return 0;
}

static void dereference(struct call *call, size_t i, uint64_t pointer)
{
	const struct value *value = &call->hook->values[i];

	if (!read_number(call, pointer, value->offset, value->width, &call->values[i]))
		call->record.unread |= 1 << i;
}

static void read_values_at_entry(struct call *call)
{
	for (size_t i = 0; i < call->hook->value_count; i++) {
		const struct value *value = &call->hook->values[i];

		call->values[i] = value->arg ? argument(call, value->arg) : 0;
		if (value->from == FROM_ARG)
			call->values[i] &= -1ULL >> (64 - 8 * value->width);
		else if (value->from == FROM_STACK_POINTER)
			call->values[i] = call->sp - BY_ARCH(8, 0);
		else if (value->from == FROM_RETURN_ADDRESS)
			call->values[i] = call->ip;
		else if (value->from == FROM_MEMORY_AT_ENTRY)
			dereference(call, i, call->values[i]);
	}
}

static void read_steady_value(struct call *call, size_t i)
{
	uint64_t pointer = call->values[i];

	if (pointer && pointer == thread.steady_pointer) {
		call->values[i] = thread.steady_value;
		return;
	}
	dereference(call, i, pointer);
	thread.steady_pointer = call->record.unread >> i & 1 ? 0 : pointer;
	thread.steady_value = call->values[i];
}

static void read_values_at_return(struct call *call)
{
	for (size_t i = 0; i < call->hook->value_count; i++) {
		uint8_t from = call->hook->values[i].from;

		if (from == FROM_ARG)
			continue;
		if (from == FROM_MEMORY_AT_RETURN || (from == FROM_MEMORY_ON_FAILURE && call->record.failed))
			dereference(call, i, call->values[i]);
		else if (from == FROM_STEADY_MEMORY)
			read_steady_value(call, i);
		else if (from == FROM_RESULT_MEMORY)
			dereference(call, i, call->record.result);
		else if (from == FROM_CHAIN)
			dereference(call, i, find_in_chain(call, call->values[i], call->hook->values[i].tag));
	}
}

/* Returns 0 for a text that runs into memory that cannot be read. */
static size_t text_length(const struct call *call, const char *text)
{
	size_t length = 0;

	for (; length < MAX_TEXT - 1; length++) {
		if ((!length || (uint64_t)(text + length) % PAGE == 0) && !can_read(call, (uint64_t)text + length, 1))
			return 0;
		if (!text[length])
			break;
	}
	return length;
}

static size_t find_blob(const struct call *call, const char **blob)
{
	const struct hook *hook = call->hook;
	uint64_t address = call->values[hook->blob_value], bytes = hook->blob_size;

	*blob = hook->blob_kind == FILE_NAME_BLOB ? base_name(object_at(address).path) : (const char *)address;
	if (hook->blob_kind == STRING_BLOB || hook->blob_kind == FILE_NAME_BLOB)
		return text_length(call, *blob);
	if (hook->blob_kind == ARRAY_BLOB)
		bytes *= (uint32_t)call->values[hook->blob_count];
	if (bytes > MAX_BLOB)
		bytes = MAX_BLOB;
	return can_read(call, address, bytes) ? bytes : 0;
}

static void report(struct call *call, bool with_blob)
{
	const char *blob = NULL;
	size_t count = call->hook->value_count, blob_bytes = with_blob && call->hook->blob_kind ? find_blob(call, &blob) : 0;
	struct call_record *record = reserve(sizeof(*record) + 8 * count + blob_bytes);

	if (!record)
		return;
	uint64_t *values = (uint64_t *)(record + 1);
	*record = call->record;
	record->thread = thread.id;
	for (size_t i = 0; i < count; i++)
		values[i] = call->values[i];
	if (blob_bytes)
		memcpy(values + count, blob, blob_bytes);
	commit(record, RECORD_CALL);
}

static bool join_as_thread(void)
{
	if (!have_process() || !linked())
		return false;
	if (unlikely(thread.serial != process->serial))
		thread = (struct thread){ .serial = process->serial, .id = sys(SYS_GETTID) };
	return true;
}

static void report_use(uint32_t row)
{
	if (!process->reported[row] && join_as_thread()) {
		report(&(struct call){ .hook = hook_of(row), .record.row = row }, false);
		process->reported[row] = true;
	}
}

/*
 * A release's stack tells who freed, but most are wasted. So a thread has a credit of 64, with one
 * more for each 2 ms, and beyond that pays only for a few of a long run of releases.
 */
static bool wants_release_stack(void)
{
	const uint64_t price = 2000000, most = 64 * price;
	uint32_t count = ++thread.releases_in_a_row;

	if (thread.has_retained || (count >= 8 && !(count & (count - 1))))
		return true;
	uint64_t time = thread.last_time ?: now();
	if (time - thread.release_credit_from < price)
		return false;
	thread.release_credit_from = (time - thread.release_credit_from > most ? time - most : thread.release_credit_from) + price;
	return true;
}

static uint8_t stack_policy(const struct call *call)
{
	const struct hook *hook = call->hook;

	if (hook->stack_if_arg && (argument(call, hook->stack_if_arg) & hook->stack_if_mask) != hook->stack_if_equal)
		return RELEASE_STACK;
	return hook->stack;
}

static uint32_t stack_for(const struct call *call, bool at_entry)
{
	uint8_t policy = stack_policy(call);
	bool wanted;

	if (!settings.stacks || policy == NO_STACK)
		return 0;
	if (policy == RELEASE_STACK) {
		wanted = at_entry && wants_release_stack();
	} else if (policy == LEND_STACK) {
		wanted = at_entry;
	} else {
		if (call->hook->stack_only_if_made && !call->record.failed && !call->values[0])
			return 0;
		wanted = !at_entry || call->hook->when == AT_ENTRY;
		thread.releases_in_a_row = 0;
		thread.has_retained |= policy == RETAIN_STACK;
	}
	if (!wanted)
		return 0;
	uint64_t size = call->hook->size_arg ? argument(call, call->hook->size_arg) : 0;

	return take_stack(call->ip, call->sp, call->fp, !at_entry && call->record.failed ? UINT64_MAX : size);
}

static bool passes_filter(const struct call *call)
{
	const struct hook *hook = call->hook;
	bool listed = false;

	if (!hook->filter_arg)
		return true;
	for (size_t i = 0; i < hook->filter_count; i++)
		listed |= (argument(call, hook->filter_arg) & hook->filter_mask) == hook->filter[i];
	return listed != hook->filter_not;
}

/* Whether a call that begins while another of its API is pending is merely part of that one. */
static bool is_part_of_pending(const struct call *call, struct route route)
{
	const struct pending *outer = &thread.pending;

	if (likely(outer->sp <= call->sp)) /* there is none, or longjmp has left it */
		return false;
	if (hook_of(outer->row)->api != call->hook->api)
		return false;
	if (!call->hook->reentrant || call->ip == (uint64_t)wrapper_return)
		return true;
	/* A loader passes the call on to a vendor's library. */
	return outer->row == route.row && outer->first_arg == call->registers[0] && outer->target != route.target;
}

/* The loader would have refused this call: there is no function behind our export. */
static long fail_with_status(void)
{
	return -1;
}

static long fail_with_null(void)
{
	return 0;
}

struct next_step enter(struct call *call, uint64_t ip, uint64_t sp, uint64_t fp)
{
	if (unlikely(call->stub >= STUB_COUNT))
		return (struct next_step){ enter_loader(call->stub, call->registers, ip) };
	struct route route = route_of(call->stub, ip);
	const struct hook *hook = hook_of(route.row);
	struct next_step next = { route.target };

	if (unlikely(!route.target))
		return (struct next_step){ (uint64_t)(hook->fails_with_zero ? fail_with_null : fail_with_status) };
	if (route.unseen)
		return next;
	call->ip = ip;
	call->sp = sp;
	call->fp = fp;
	call->hook = hook;
	if (unlikely(hook->once)) {
		if (passes_filter(call))
			report_use(route.row);
		return next;
	}
	call->unreported = settings.only_holds || !passes_filter(call) || !join_as_thread() || is_part_of_pending(call, route);
	if (call->unreported && !hook->name_arg)
		return next;

	call->record = (struct call_record){ .row = route.row };
	read_values_at_entry(call);
	if (hook->when != AT_RETURN && !call->unreported) {
		call->record.stack = stack_for(call, true);
		report(call, true);
	}
	if (hook->when == AT_ENTRY)
		return next;
	copy_stack_args(call);
	call->outer = thread.pending;
	thread.pending = (struct pending){ sp, route.target, call->registers[0], route.row };
	next.follow = true;
	return next;
}

static uint64_t wrap_what_was_found(const struct call *call, uint64_t result)
{
	const struct hook *hook = call->hook;
	const char *name = (const char *)argument(call, hook->name_arg);
	uint64_t *place = hook->address_arg ? (uint64_t *)argument(call, hook->address_arg) : &result;

	if (name && place && *place)
		*place = wrapper_for_looked_up(hook, name, *place);
	return result;
}

uint64_t leave_call(struct call *call, uint64_t result)
{
	const struct hook *hook = call->hook;
	struct call_record *record = &call->record;

	thread.pending = call->outer;
	record->returned = true;
	record->result = hook->fails_with_zero ? result : (uint32_t)result;
	record->failed = hook->fails_with_zero ? !record->result : !!record->result;
	if (!call->unreported && !hook->only_exports && (hook->when != AT_ENTRY_AND_FAILURE || record->failed)) {
		read_values_at_return(call);
		if ((!hook->quiet || record->failed || call->values[0]) && join_as_thread()) {
			record->stack = stack_for(call, false);
			report(call, hook->when == AT_RETURN);
		}
	}
	return unlikely(hook->name_arg) && !record->failed ? wrap_what_was_found(call, result) : result;
}

/* The unwinder calls this when an exception or a cancellation passes through a stub's frame. */
int unwind_call(int version, int actions)
{
	enum { CLEANUP_PHASE = 2, CONTINUE_UNWIND = 8 };

	if (actions & CLEANUP_PHASE)
		thread.pending.sp = 0;
	return CONTINUE_UNWIND;
}
