/*
 * The tables of one loaded ELF object, read directly. dlsym and its kin would change what
 * dlerror returns, and may allocate.
 */
#pragma once

#include "system.h"

#pragma GCC visibility push(hidden)

enum { DT_NEEDED = 1 };

struct dynamic {
	int64_t tag;
	uint64_t value;
};

struct object {
	uint64_t base;
	const char *path;
	const struct dynamic *dynamic; /* tells objects apart; NULL for none */
};

struct span {
	char *start;
	size_t bytes;
};

/* A place where the loader has put a symbol's address. */
struct binding {
	const char *name;
	uint64_t *slot;
	bool weak, defined; /* in the object itself */
};

/* These return 0, or an empty span, if the object has no such export. */
uint64_t export_of(const struct object *object, const char *name);
struct span variable_of(const struct object *object, const char *name);

const char *soname_of(const struct object *object);
/* Its string table, or NULL. */
const char *names_of(const struct object *object);

/* The visit returns true to stop, and the name at which it did is returned. */
const char *each_import(const struct object *object, bool (*visit)(const char *name));
void each_binding(const struct object *object, void (*visit)(const struct object *, const struct binding *));

#pragma GCC visibility pop
