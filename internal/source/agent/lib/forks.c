#include "forks.h"

#define MAX_HELD 4

IMPORT int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *library);

/* The start of pthread_mutex_t, which is part of glibc's ABI. */
struct mutex {
	uint32_t lock, count, owner, users, kind;
};

enum { RECURSIVE = 1 };

struct held_locks {
	char *from, *to;
	volatile struct mutex *locks[MAX_HELD];
	uint32_t counts[MAX_HELD], count;
};

static volatile struct mutex *list_lock;

static bool note_held_locks(const struct object *object, size_t index, void *context)
{
	struct held_locks *held = context;
	uint32_t self = sys(SYS_GETTID);

	for (char *at = held->from; at + sizeof(struct mutex) <= held->to && held->count < MAX_HELD; at += 8) {
		volatile struct mutex *mutex = (void *)at;

		/* Before glibc 2.34, a program without libpthread only counts. */
		if (mutex->kind == RECURSIVE && mutex->count && (mutex->owner == self || (!mutex->owner && !mutex->lock))) {
			held->locks[held->count] = mutex;
			held->counts[held->count++] = mutex->count;
		}
	}
	return true;
}

/* Its place among the loader's variables differs between versions. It is the one that a walk takes. */
static volatile struct mutex *find_list_lock(void)
{
	struct span variables = first_variable("_rtld_global");
	struct held_locks held = { variables.start, variables.start + variables.bytes };

	each_object(note_held_locks, &held);
	for (size_t i = 0; i < held.count; i++) {
		if (held.locks[i]->count == held.counts[i] - 1)
			return held.locks[i];
	}
	return NULL;
}

static void free_list_lock(void)
{
	if (list_lock->lock) {
		list_lock->lock = list_lock->count = list_lock->owner = list_lock->users = 0;
		pass_over_unmapped_object();
	}
}

void watch_forks(void)
{
	if (__register_atfork && (list_lock = find_list_lock()))
		__register_atfork(NULL, NULL, free_list_lock, NULL);
}
