/* Finds the real function behind a stub, and a stub for a real function. */
#include "agent.h"

_Static_assert(STUB_COUNT == MAX_ROWS + SPARE_STUBS, "frame.h and abi.h differ");

#define ROW_SHIFT 52

/* For each spare stub, row << ROW_SHIFT | target. They never change, and forks keep them. */
static uint64_t spares[SPARE_STUBS];
static uint64_t route_epoch;

static uint64_t target_of_spare(uint64_t spare)
{
	return spare & ((1ULL << ROW_SHIFT) - 1);
}

static uint64_t stub_at(uint64_t address)
{
	return (address - (uint64_t)gpumemtop_stubs) / STUB_BYTES;
}

void forget_routes(void)
{
	__atomic_add_fetch(&route_epoch, 1, __ATOMIC_SEQ_CST);
}

/* Otherwise it called through a pointer: perhaps the program's callback, which has jumped on to us. */
static bool called_by_name(uint64_t return_address)
{
	const uint8_t *after = (const uint8_t *)return_address;
	int32_t operand;

	if (!readable(return_address - 6, 6))
		return false;
	memcpy(&operand, after - 4, 4);
#ifdef __x86_64__
	const uint64_t *slot = (const uint64_t *)(after + operand);

	if (after[-6] == 0xff && after[-5] == 0x15) /* call *slot(%rip) */
		return readable((uint64_t)slot, 8) && stub_at(*slot) < MAX_ROWS;
	return after[-5] == 0xe8 && object_at((uint64_t)slot).dynamic == object_at(return_address).dynamic;
#else
	return (uint32_t)operand >> 26 == 0x25; /* bl */
#endif
}

static struct route find_route(uint32_t stub, uint64_t caller)
{
	struct object from = object_at(caller);
	struct route route = { .row = stub };

	if (stub < MAX_ROWS) {
		route.target = definition_for(name_of(stub), &from);
	} else {
		route.target = target_of_spare(spares[stub - MAX_ROWS]);
		route.row = spares[stub - MAX_ROWS] >> ROW_SHIFT;
	}
	const struct hook *hook = hook_of(route.row);
	bool within_library = from.dynamic && from.dynamic == object_at(route.target).dynamic && called_by_name(caller);

	/* What a look-up hands out must be wrapped, whoever asks. */
	route.unseen = hook->off || (within_library && !hook->name_arg);
	if (settings.only_holds) {
		route.unseen = !hook->name_arg;
		if (!hook->off && process && (hook->needs_return_site || LOAD(process->loads_when_held) != load_count()))
			hold(hook->needs_return_site ? caller : 0);
	}
	audit(false);
	return route;
}

/* Two libraries may each have brought their own copy of a runtime, so the caller matters. */
struct route route_of(uint32_t stub, uint64_t caller)
{
	if (!have_process()) {
		struct route route = find_route(stub, caller);

		route.unseen = true;
		return route;
	}
	uint64_t key = (caller << 12 | stub) * 0x9e3779b97f4a7c15;
	struct known_route *place = &process->routes[key >> 52];
	struct known_route known = { LOAD(place->target), LOAD(place->rest), LOAD(place->check) };

	key += LOAD(route_epoch);
	if (likely(known.check == (key ^ known.target ^ known.rest << 47)))
		return (struct route){ known.target, known.rest >> 1, known.rest & 1 };

	struct route route = find_route(stub, caller);
	uint64_t rest = route.row << 1 | route.unseen;

	if (route.target) {
		STORE(place->target, route.target);
		STORE(place->rest, rest);
		STORE(place->check, key ^ route.target ^ rest << 47);
	}
	return route;
}

uint32_t family_of(const char *name)
{
	for (uint32_t i = 0; i < settings.family_count; i++) {
		if (after_prefix(name, name_of(settings.families[i])))
			return settings.families[i];
	}
	return NO_ROW;
}

uint32_t row_of(const char *name)
{
	uint64_t stub = stub_at(own_export(name));

	return stub < MAX_ROWS ? stub : family_of(name);
}

/* Returns the number of the spare stub, or SPARE_STUBS if all are taken. */
static size_t spare_for(uint32_t row, uint64_t target, bool *is_new)
{
	uint64_t spare = (uint64_t)row << ROW_SHIFT | target;
	size_t i = 0;

	while (i < SPARE_STUBS && !(*is_new = !LOAD(spares[i]) && SWAP_IF(spares[i], 0, spare)) && LOAD(spares[i]) != spare)
		i++;
	return i;
}

uint64_t wrapper_for(uint32_t row, uint64_t target)
{
	bool is_new;

	if (!target || row == NO_ROW || hook_of(row)->off || stub_at(target) < STUB_COUNT)
		return target;
	size_t spare = spare_for(row, target, &is_new);
	if (spare < SPARE_STUBS)
		return (uint64_t)gpumemtop_stubs + (MAX_ROWS + spare) * STUB_BYTES;
	tell_unseen(UNSEEN_ADDRESS, name_of(row), 0);
	return target;
}

/* The name that is asked for need not be the export's: CUDA chooses among versions. */
static uint32_t row_of_export(uint8_t api, uint64_t address)
{
	struct object library = object_at(address);

	for (uint32_t row = 0; row < settings.row_count; row++) {
		if (hook_of(row)->api == api && export_of(&library, name_of(row)) == address)
			return row;
	}
	return NO_ROW;
}

static uint32_t row_of_looked_up(const struct hook *look_up, const char *name, uint64_t address)
{
	uint32_t row = row_of_export(look_up->api, address), named = row_of(name);

	if (row != NO_ROW || named == NO_ROW)
		return row;
	if (hook_of(named)->looked_up || hook_of(named)->once)
		return named;
	/* A version that we do not know, whose arguments may be others. */
	return look_up->only_exports ? family_of(name) : NO_ROW;
}

uint64_t wrapper_for_looked_up(const struct hook *look_up, const char *name, uint64_t address)
{
	uint32_t row = stub_at(address) < STUB_COUNT ? NO_ROW : row_of_looked_up(look_up, name, address);
	bool is_new;

	if (row == NO_ROW || !settings.only_holds)
		return wrapper_for(row, address);
	/* The probes have just learnt of this address too. */
	if (hook_of(row)->looked_up && (spare_for(row, address, &is_new) == SPARE_STUBS || is_new))
		hold(0);
	/* They must also learn who calls it, or they would miss its failures. */
	return hook_of(row)->needs_return_site || hook_of(row)->name_arg ? wrapper_for(row, address) : address;
}

uint64_t unwrapped(uint64_t address)
{
	uint64_t stub = stub_at(address);

	if (stub < MAX_ROWS)
		return definition_for(name_of(stub), &(struct object){ 0 }) ?: address;
	return stub < STUB_COUNT ? target_of_spare(spares[stub - MAX_ROWS]) : address;
}
