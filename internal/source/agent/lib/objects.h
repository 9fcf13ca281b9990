/*
 * The loaded ELF objects, read directly. dlsym and its kin would change what dlerror
 * returns, and may allocate.
 */
#pragma once

#include "system.h"

#pragma GCC visibility push(hidden)

enum { PT_LOAD = 1, PT_DYNAMIC = 2, PT_INTERP = 3, PT_GNU_RELRO = 0x6474e552 };

struct segment {
	uint32_t type, flags;
	uint64_t offset, address, physical_address, file_bytes, bytes, alignment;
};

struct dynamic {
	int64_t tag;
	uint64_t value;
};

struct object {
	uint64_t base;
	const char *path;
	const struct dynamic *dynamic; /* tells objects apart; NULL for none */
};

/* Notes the objects that the program started with. Nothing else here works before. */
void note_first_objects(uint64_t page_size);

/* The visit returns true to stop. No object is unloaded meanwhile. */
void each_object(bool (*visit)(const struct object *, size_t index, void *context), void *context);
/* For a child that was forked while another thread was unloading one. */
void pass_over_unmapped_object(void);
/* How many objects have been loaded so far, those that were unloaded since included. */
uint64_t load_count(void);
uint64_t unload_count(void);
struct object object_at(uint64_t address);
bool is_code(uint64_t address);
bool comes_before_agent(const struct object *object);

uint64_t export_of(const struct object *object, const char *name);
/* The agent's own export. */
uint64_t own_export(const char *name);
/* The visit returns true to stop, and the name at which it did is returned. */
const char *each_import(const struct object *object, bool (*visit)(const char *name));

struct span {
	char *start;
	size_t bytes;
};

/* Of one of the first objects. It is empty if there is none. */
struct span first_variable(const char *name);

/* A place where the loader has put a symbol's address. */
struct binding {
	const char *name;
	uint64_t *slot;
	bool weak, defined; /* in the object itself */
};

/* Gives each binding of an object the address that the function returns. */
void rebind(const struct object *object, uint64_t (*address_for)(const struct object *, const struct binding *));

/* Each returns what a name would mean without the agent, or 0. This looks at the first objects, */
uint64_t first_definition(const char *name);
/* this also at those that the caller depends on, */
uint64_t definition_in_scope(const char *name, const struct object *caller);
/* and this in the end at all, since any may have been made global. */
uint64_t definition_for(const char *name, const struct object *caller);

#pragma GCC visibility pop
