#include "symbols.h"

enum { DT_HASH = 4, DT_STRTAB = 5, DT_SYMTAB = 6, DT_SONAME = 14 };
enum { DT_GNU_HASH = 0x6ffffef5, DT_VERSYM = 0x6ffffff0 };
enum { DT_PLTRELSZ = 2, DT_RELA = 7, DT_RELASZ = 8, DT_JMPREL = 23, DT_RELACOUNT = 0x6ffffff9 };
enum { R_ABSOLUTE = BY_ARCH(1, 257), R_GLOB_DAT = BY_ARCH(6, 1025), R_JUMP_SLOT = BY_ARCH(7, 1026) };
enum { STB_WEAK = 2, STT_GNU_IFUNC = 10, VERSION_HIDDEN = 0x8000 };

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

struct span variable_of(const struct object *object, const char *name)
{
	const struct symbol *symbol = symbol_of(object, name);

	return symbol ? (struct span){ (char *)(object->base + symbol->value), symbol->size } : (struct span){ 0 };
}

const char *soname_of(const struct object *object)
{
	return tables_of(object).soname;
}

const char *names_of(const struct object *object)
{
	return tables_of(object).names;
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

static uint64_t dynamic_value(const struct object *object, int64_t tag)
{
	for (const struct dynamic *entry = object->dynamic; entry && entry->tag; entry++) {
		if (entry->tag == tag)
			return entry->value;
	}
	return 0;
}

void each_binding(const struct object *object, void (*visit)(const struct object *, const struct binding *))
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

			visit(object, &binding);
		}
	}
}
