/* The variables that load the agent are put in at each exec, and taken out as the program starts. */
#pragma once

#include "agent.h"

#pragma GCC visibility push(hidden)

IMPORT char **__environ;

/* How many words with_agent() needs for this environment. */
size_t words_with_agent(char *const *environment);
char **with_agent(char *const *environment, uint64_t *room);
/* Writes the shell's assignments that do the same, and returns their end. It needs this many bytes. */
#define ASSIGNMENT_BYTES 256
char *append_assignments(char *to);
const char *value_in(char *const *environment, const char *name_and_sign);

#pragma GCC visibility pop
