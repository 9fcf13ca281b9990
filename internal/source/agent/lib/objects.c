#include "objects.h"

#define MAX_FIRST_OBJECTS 1024
#define MAX_SCOPE 128

enum { DT_NEEDED = 1, DT_HASH = 4, DT_STRTAB = 5, DT_SYMTAB = 6, DT_SONAME = 14 };
enum { DT_GNU_HASH = 0x6ffffef5, DT_VERSYM = 0x6ffffff0 };
enum { DT_PLTRELSZ = 2, DT_RELA = 7, DT_RELASZ = 8, DT_JMPREL = 23, DT_RELACOUNT = 0x6ffffff9 };
enum { R_ABSOLUTE = BY_ARCH(1, 257), R_GLOB_DAT = BY_ARCH(6, 1025), R_JUMP_SLOT = BY_ARCH(7, 1026) };
enum { PF_X = 1, PF_W = 2, STB_WEAK = 2, STT_GNU_IFUNC = 10, VERSION_HIDDEN = 0x8000 };

struct symbol {
	uint32_t name;
	uint8_t info, other;
	uint16_t section;
	uint64_t value, size;
};

struct relocation {
	uint64_t offset;
	uint32_t type, symbol;
	int64_t addend;
};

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

struct tables {
	const char *names, *soname;
	const struct symbol *symbols;
	const uint32_t *hash, *gnu_hash;
	const uint16_t *versions;
};

static uint64_t distance(uint64_t a, const void *b)
{
	return a > (uint64_t)b ? a - (uint64_t)b : (uint64_t)b - a;
}

/* Some loaders add the base to the addresses in a dynamic section, and some do not. */
static const void *table_at(const struct object *object, uint64_t address)
{
	uint64_t moved = address + object->base;

	return (const void *)(distance(moved, object->dynamic) < distance(address, object->dynamic) ? moved : address);
}

static struct tables tables_of(const struct object *object)
{
	struct tables tables = { 0 };
	uint64_t soname = 0;

	for (const struct dynamic *entry = object->dynamic; entry && entry->tag; entry++) {
		switch (entry->tag) {
		case DT_STRTAB:
			tables.names = table_at(object, entry->value);
			break;
		case DT_SYMTAB:
			tables.symbols = table_at(object, entry->value);
			break;
		case DT_HASH:
			tables.hash = table_at(object, entry->value);
			break;
		case DT_GNU_HASH:
			tables.gnu_hash = table_at(object, entry->value);
			break;
		case DT_VERSYM:
			tables.versions = table_at(object, entry->value);
			break;
		case DT_SONAME:
			soname = entry->value;
		}
	}
	tables.soname = tables.names + soname;
	return tables.names && tables.symbols ? tables : (struct tables){ .soname = "" };
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const struct symbol *symbol = &tables->symbols[index];

	return symbol->section && symbol->value && !(tables->versions && tables->versions[index] & VERSION_HIDDEN) &&
	       same_text(tables->names + symbol->name, name);
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
	uint32_t bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1], hash = 5381;
	const uint32_t *buckets = tables->gnu_hash + 4 + 2 * tables->gnu_hash[2], *hashes = buckets + bucket_count;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		if ((hashes[index - first] | 1) == (hash | 1) && defines(tables, index, name))
			return index;
		if (hashes[index - first] & 1)
			break;
	}
	return 0;
}

static uint32_t find_by_hash(const struct tables *tables, const char *name)
{
	uint32_t bucket_count = tables->hash[0], hash = 0, index;
	const uint32_t *buckets = tables->hash + 2, *next = buckets + bucket_count;

	for (const char *at = name; *at; at++) {
		hash = (hash << 4) + (uint8_t)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	for (index = bucket_count ? buckets[hash % bucket_count] : 0; index && !defines(tables, index, name);)
		index = next[index];
	return index;
}

static const struct symbol *symbol_of(const struct object *object, const char *name)
{
	struct tables tables = tables_of(object);
	uint32_t index = tables.gnu_hash ? find_by_gnu_hash(&tables, name) : tables.hash ? find_by_hash(&tables, name) : 0;

	return index ? &tables.symbols[index] : NULL;
}

uint64_t export_of(const struct object *object, const char *name)
{
	const struct symbol *symbol = symbol_of(object, name);

	if (!symbol)
		return 0;
	uint64_t address = object->base + symbol->value;
	return (symbol->info & 15) == STT_GNU_IFUNC ? ((uint64_t(*)(uint64_t))address)(0) : address;
}

uint64_t own_export(const char *name)
{
	return export_of(&(struct object){ (uint64_t)__ehdr_start, "", _DYNAMIC }, name);
}

const char *each_import(const struct object *object, bool (*visit)(const char *name))
{
	struct tables tables = tables_of(object);
	/* A GNU hash table leaves the undefined symbols out, and they come first. */
	uint32_t count = tables.hash ? tables.hash[1] : tables.gnu_hash ? tables.gnu_hash[1] : 0;

	for (uint32_t i = 1; i < count; i++) {
		if (!tables.symbols[i].section && visit(tables.names + tables.symbols[i].name))
			return tables.names + tables.symbols[i].name;
	}
	return NULL;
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

static void write_slot(uint64_t *slot, uint64_t value)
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

static uint64_t dynamic_value(const struct object *object, int64_t tag)
{
	for (const struct dynamic *entry = object->dynamic; entry && entry->tag; entry++) {
		if (entry->tag == tag)
			return entry->value;
	}
	return 0;
}

void rebind(const struct object *object, uint64_t (*address_for)(const struct object *, const struct binding *))
{
	struct tables tables = tables_of(object);

	for (int lazy = 0; lazy < 2 && tables.symbols; lazy++) {
		const struct relocation *all = table_at(object, dynamic_value(object, lazy ? DT_JMPREL : DT_RELA));
		size_t count = dynamic_value(object, lazy ? DT_PLTRELSZ : DT_RELASZ) / sizeof(*all);

		/* Those that name no symbol come first. */
		for (size_t i = lazy ? 0 : dynamic_value(object, DT_RELACOUNT); i < count; i++) {
			if (all[i].addend || (all[i].type != R_ABSOLUTE && all[i].type != R_GLOB_DAT && all[i].type != R_JUMP_SLOT))
				continue;
			const struct symbol *symbol = &tables.symbols[all[i].symbol];
			struct binding binding = {
				tables.names + symbol->name, (uint64_t *)(object->base + all[i].offset),
				symbol->info >> 4 == STB_WEAK, symbol->section != 0,
			};
			uint64_t address = address_for(object, &binding);

			if (address != *binding.slot)
				write_slot(binding.slot, address);
		}
	}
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
		const struct symbol *symbol = symbol_of(first_objects[i], name);

		if (symbol)
			return (struct span){ (char *)(first_objects[i]->base + symbol->value), symbol->size };
	}
	return (struct span){ 0 };
}

static bool is_named(const struct object *object, size_t index, void *context)
{
	struct search *search = context;

	if (!same_text(base_name(object->path), base_name(search->name)) && !same_text(tables_of(object).soname, search->name))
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
		const char *names = tables_of(&object).names;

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
