/* What must be done before Go's runtime starts, or behind its back. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* It does not name us, so that a signal for all that are called gpumemtop passes it by. */
#define COMPANION_NAME "job-companion"
#define FIRST_KEPT_FILE 3
#define KEPT_FILES 2

/* Each set has bit N-1 for signal N. */
struct inherited_signals {
	uint64_t ignored, blocked;
};

struct inherited_signals inherited_signals(void);
void restore_signals(struct inherited_signals inherited);

struct caught_signal {
	int64_t number;
	int64_t time; /* CLOCK_MONOTONIC */
};

/* Writes a struct caught_signal for each signal that is meant to end or steer the command. */
void catch_signals(pid_t command, int pipe);
void release_signals(void);

/* Returns NULL, or why the library cannot be loaded. */
const char *load_agent(const char *library);
/* Goes through the agent, if it was loaded. It returns only the error. */
int become(const char *path, char *const arguments[]);
