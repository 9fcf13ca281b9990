#include "objects.h"

#define MAX_FIRST_OBJECTS 1024
#define MAX_SCOPE 128

enum { PF_X = 1, PF_W = 2 };

/* The parts of <link.h> that every C library has. */
struct link_map {
	struct object object;
	struct link_map *next;
};

struct r_debug {
	int version;
	struct link_map *map;
};

struct phdr_info {
	uint64_t base;
	const char *path;
	const struct segment *segments;
	uint16_t segment_count;
	uint64_t loads, unloads;
};

IMPORT struct r_debug _r_debug; /* glibc */
IMPORT struct r_debug *_dl_debug_addr; /* musl */
extern const struct dynamic _DYNAMIC[] __attribute__((visibility("hidden")));
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* These are never unloaded, so they need no lock. */
static const struct object *first_objects[MAX_FIRST_OBJECTS];
static size_t first_count, agent_index;
static uint64_t page_bytes;
/* The C library's own: a sanitizer's version does not work while the sanitizer starts. */
static int (*iterate_phdr)(int (*)(struct phdr_info *, size_t, void *), void *);

uint64_t own_export(const char *name)
{
	return export_of(&(struct object){ (uint64_t)__ehdr_start, "", _DYNAMIC }, name);
}

void note_first_objects(uint64_t page_size)
{
	const struct r_debug *loader = &_r_debug ? &_r_debug : &_dl_debug_addr ? _dl_debug_addr : NULL;
	size_t count = 0;

	for (const struct link_map *map = loader ? loader->map : NULL; map && count < MAX_FIRST_OBJECTS; map = map->next) {
		uint64_t found = export_of(&map->object, "dl_iterate_phdr");

		if (found && (!iterate_phdr || export_of(&map->object, "__libc_start_main")))
			iterate_phdr = (void *)found;
		if ((found = export_of(&map->object, BY_ARCH("__vdso_clock_gettime", "__kernel_clock_gettime"))))
			use_fast_clock((void *)found);
		if (map->object.dynamic == _DYNAMIC)
			agent_index = count;
		first_objects[count++] = &map->object;
	}
	page_bytes = page_size;
	STORE(first_count, count);
}

static struct object object_of(const struct phdr_info *info)
{
	struct object object = { info->base, info->path ?: "", NULL };

	for (size_t i = 0; i < info->segment_count; i++) {
		if (info->segments[i].type == PT_DYNAMIC)
			object.dynamic = (const void *)(info->base + info->segments[i].address);
	}
	return object;
}

typedef int visit_info(struct phdr_info *, size_t, void *);

struct visitor {
	visit_info *visit;
	void *context;
};

/* The path of an object that is still listed and no longer there, or NULL. */
static const char *unmapped;

static int visit_if_mapped(struct phdr_info *info, size_t size, void *context)
{
	struct visitor *visitor = context;

	return unmapped && info->path == unmapped ? 0 : visitor->visit(info, size, visitor->context);
}

static void iterate(visit_info *visit, void *context)
{
	if (iterate_phdr)
		iterate_phdr(visit_if_mapped, &(struct visitor){ visit, context });
}

static int note_if_unmapped(struct phdr_info *info, size_t size, void *unused)
{
	if (!readable((uint64_t)info->segments, sizeof(*info->segments)))
		unmapped = info->path;
	return 0;
}

void pass_over_unmapped_object(void)
{
	iterate(note_if_unmapped, NULL);
}

struct walk {
	bool (*visit)(const struct object *, size_t, void *);
	void *context;
	size_t index;
};

static int step(struct phdr_info *info, size_t size, void *context)
{
	struct walk *walk = context;
	struct object object = object_of(info);

	return walk->visit(&object, walk->index++, walk->context);
}

void each_object(bool (*visit)(const struct object *, size_t, void *), void *context)
{
	iterate(step, &(struct walk){ visit, context, 0 });
}

static int copy_first(struct phdr_info *info, size_t size, void *copy)
{
	*(struct phdr_info *)copy = *info;
	return true;
}

static struct phdr_info first_info(void)
{
	struct phdr_info info = { 0 };

	iterate(copy_first, &info);
	return info;
}

/* It is never 0, although musl leaves the first objects out. */
uint64_t load_count(void)
{
	return first_info().loads + 1;
}

uint64_t unload_count(void)
{
	return first_info().unloads;
}

struct search {
	const char *name;
	uint64_t address;
	struct object found;
	/* Of the address: its segment's, and whether the loader has made its page read-only. */
	uint32_t flags;
	bool sealed;
};

static int holds_address(struct phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	search->sealed = false;
	for (const struct segment *segment = info->segments; segment < info->segments + info->segment_count; segment++) {
		uint64_t start = info->base + segment->address;

		if (search->address - start >= segment->bytes)
			continue;
		if (segment->type == PT_LOAD)
			search->flags = segment->flags;
		if (segment->type == PT_GNU_RELRO)
			search->sealed = search->address < ((start + segment->bytes) & -page_bytes);
	}
	if (search->flags)
		search->found = object_of(info);
	return search->flags;
}

static struct search search_at(uint64_t address)
{
	struct search search = { .address = address, .found.path = "" };

	iterate(holds_address, &search);
	return search;
}

struct object object_at(uint64_t address)
{
	return search_at(address).found;
}

bool is_code(uint64_t address)
{
	return search_at(address).flags & PF_X;
}

void write_slot(uint64_t *slot, uint64_t value)
{
	enum { PROT_READ = 1, PROT_WRITE = 2 };
	struct search place = search_at((uint64_t)slot);
	uint64_t page = (uint64_t)slot & -page_bytes;

	if (!(place.flags & PF_W) || (place.sealed && sys(SYS_MPROTECT, page, 1, PROT_READ | PROT_WRITE)))
		return;
	*slot = value;
	if (place.sealed)
		sys(SYS_MPROTECT, page, 1, PROT_READ);
}

bool comes_before_agent(const struct object *object)
{
	for (size_t i = 0; i < agent_index; i++) {
		if (first_objects[i]->dynamic == object->dynamic)
			return true;
	}
	return false;
}

/* What lies before the agent has had its turn: it is calling the next definition. */
static bool may_define(const struct object *object)
{
	return object->dynamic != _DYNAMIC && !comes_before_agent(object);
}

uint64_t first_definition(const char *name)
{
	uint64_t address = 0;

	for (size_t i = agent_index + 1; i < LOAD(first_count) && !address; i++)
		address = export_of(first_objects[i], name);
	return address;
}

struct span first_variable(const char *name)
{
	for (size_t i = 0; i < LOAD(first_count); i++) {
		struct span variable = variable_of(first_objects[i], name);

		if (variable.start)
			return variable;
	}
	return (struct span){ 0 };
}

static bool is_named(const struct object *object, size_t index, void *context)
{
	struct search *search = context;

	if (!same_text(base_name(object->path), base_name(search->name)) && !same_text(soname_of(object), search->name))
		return false;
	search->found = *object;
	return true;
}

/* Breadth first, as the loader searches. */
static uint64_t definition_among_dependencies(const char *name, const struct object *caller)
{
	struct { uint64_t base; const struct dynamic *dynamic; } scope[MAX_SCOPE] = { { caller->base, caller->dynamic } };

	for (size_t done = 0, count = 1; done < count; done++) {
		struct object object = { scope[done].base, "", scope[done].dynamic };
		uint64_t address = may_define(&object) ? export_of(&object, name) : 0;
		const char *names = names_of(&object);

		if (address)
			return address;
		for (const struct dynamic *entry = object.dynamic; names && entry->tag && count < MAX_SCOPE; entry++) {
			struct search search = { names + entry->value };
			size_t i = 0;

			if (entry->tag != DT_NEEDED)
				continue;
			each_object(is_named, &search);
			while (i < count && scope[i].dynamic != search.found.dynamic)
				i++;
			if (i == count && search.found.dynamic) {
				scope[count].base = search.found.base;
				scope[count++].dynamic = search.found.dynamic;
			}
		}
	}
	return 0;
}

uint64_t definition_in_scope(const char *name, const struct object *caller)
{
	return first_definition(name) ?: definition_among_dependencies(name, caller);
}

struct census {
	const char *name;
	uint64_t first;
	size_t count;
};

static bool count_definition(const struct object *object, size_t index, void *context)
{
	struct census *census = context;
	uint64_t address = index >= first_count ? export_of(object, census->name) : 0;

	if (address && !census->count++)
		census->first = address;
	return census->count > 1;
}

uint64_t definition_for(const char *name, const struct object *caller)
{
	struct census census = { name, first_definition(name) };

	if (!census.first)
		each_object(count_definition, &census);
	return (census.count > 1 ? definition_among_dependencies(name, caller) : 0) ?: census.first;
}
