/*
 * The agent: a library that is preloaded into a job, and wraps the functions of the hook table.
 * It rewrites no code, starts no thread, keeps no descriptor and takes nothing from the heap.
 */
#pragma once

#include "../abi.h"
#include "frame.h"
#include "objects.h"

#pragma GCC visibility push(hidden)

/* The last segment of the library, which is filled in for each job. */
extern const struct settings settings;
extern const char gpumemtop_stubs[] __attribute__((visibility("protected")));
extern const char wrapper_return[];

static inline const struct hook *hook_of(uint32_t row)
{
	return (const struct hook *)(&settings + 1) + row;
}

static inline const char *name_of(uint32_t row)
{
	return (const char *)&settings + hook_of(row)->name;
}

#define NO_ROW MAX_ROWS
#define REGISTER_ARGS BY_ARCH(6, 8)
#define KNOWN_ROUTES 4096
#define MAX_THREADS 1024

/* Where a call of a stub goes. */
struct route {
	uint64_t target; /* 0 if there is no such function */
	uint16_t row;
	bool unseen; /* it is passed on and not reported */
};

/* Threads write these without a lock. One that is torn or out of date fails its check. */
struct known_route {
	uint64_t target, rest, check;
};

enum link_state { UNLINKED, LINKING, LINKED, UNREACHABLE };

/* What a forked child must not inherit. */
struct process {
	uint32_t pid; /* 0 in a new child */
	uint32_t link_state, serial;
	struct ring *ring;
	uint64_t ring_bytes;
	uint64_t known_tail; /* a copy, to keep off the observer's cache line */
	uint64_t stalled_at; /* 1 + the tail at which we gave up waiting for the observer */
	void *stack_area;
	uint64_t loads_when_held, loads_when_audited;
	uint8_t reported[MAX_ROWS];
	uint32_t scratch_owners[MAX_THREADS];
	struct known_route routes[KNOWN_ROUTES];
};

/* The innermost wrapped call that a thread is in. */
struct pending {
	uint64_t sp; /* 0 if there is none */
	uint64_t target, first_arg;
	uint32_t row;
};

struct thread {
	struct pending pending;
	uint64_t steady_pointer, steady_value;
	uint64_t release_credit_from; /* see wants_release_stack */
	uint64_t last_time; /* of its latest record */
	void *scratch;
	uint32_t serial, id;
	uint32_t releases_in_a_row;
	bool has_retained, taking_stack, linking;
};

extern __thread struct thread thread __attribute__((tls_model("initial-exec")));

/* start.c. Other libraries' constructors run before ours, so every way in calls start(). */
extern struct process *process; /* NULL if there was no memory for it */
extern struct job *job; /* NULL if it is out of reach */
extern bool started, wiped_on_fork;
void start_slowly(void);

static inline void start(void)
{
	if (unlikely(!LOAD(started)))
		start_slowly();
}

/* Returns false if the process can keep no state. */
bool notice_fork(void);

static inline bool have_process(void)
{
	return likely(wiped_on_fork && process->pid) || notice_fork();
}

/* route.c */
struct route route_of(uint32_t stub, uint64_t caller);
void forget_routes(void);
uint32_t row_of(const char *name);
uint32_t family_of(const char *name);
/* Returns what to hand out in place of a function's address. */
uint64_t wrapper_for(uint32_t row, uint64_t target);
uint64_t wrapper_for_looked_up(const struct hook *look_up, const char *name, uint64_t address);
uint64_t unwrapped(uint64_t address);

/* loader.c. Returns where a call of dlsym or dlopen goes on. */
uint64_t enter_loader(uint32_t stub, const uint64_t *arguments, uint64_t caller);

/* bindings.c */
void mend_loaded_objects(void);

/* audit.c */
void note_deep_binding(void);
void audit_deep_binding(void);
void audit(bool ending);

/* link.c */
bool link_slowly(void);
void hold(uint64_t return_site);
void hold_if_bypassed(void);
void note_bypass(void);
void tell_unseen(enum request_kind kind, const char *text, uint32_t child);

/* Returns false if there is nobody to report to. */
static inline bool linked(void)
{
	return likely(LOAD(process->link_state) == LINKED) || link_slowly();
}

/* ring.c. Returns the payload of a new record, which commit() makes visible, or NULL. */
void *reserve(size_t payload_bytes);
void commit(void *payload, enum record_kind kind);
void wake_observer(void);
void wait_for_look(void);
void note_leaving(void);

/* stacks.c */
uint32_t take_stack(uint64_t ip, uint64_t sp, uint64_t fp, uint64_t size);
void note_code_unloaded(void);

/* environment.c */
void hide_from_environment(void);

#pragma GCC visibility pop
