/* The list of loaded objects, and what a name means among them. */
#pragma once

#include "symbols.h"

#pragma GCC visibility push(hidden)

enum { PT_LOAD = 1, PT_DYNAMIC = 2, PT_INTERP = 3, PT_GNU_RELRO = 0x6474e552 };

struct segment {
	uint32_t type, flags;
	uint64_t offset, address, physical_address, file_bytes, bytes, alignment;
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
/* Writes to an object's data, also where the loader has made that read-only. Code is left alone. */
void write_slot(uint64_t *slot, uint64_t value);
bool comes_before_agent(const struct object *object);

/* The agent's own export. */
uint64_t own_export(const char *name);

/* Of one of the first objects. It is empty if there is none. */
struct span first_variable(const char *name);

/* Each returns what a name would mean without the agent, or 0. This looks at the first objects, */
uint64_t first_definition(const char *name);
/* this also at those that the caller depends on, */
uint64_t definition_in_scope(const char *name, const struct object *caller);
/* and this in the end at all, since any may have been made global. */
uint64_t definition_for(const char *name, const struct object *caller);

#pragma GCC visibility pop
