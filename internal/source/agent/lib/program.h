/* Tells beforehand whether the agent will be loaded into a program. */
#pragma once

#include "agent.h"

#pragma GCC visibility push(hidden)

struct outlook {
	bool preload; /* otherwise its loader would complain of us, or there is no point */
	enum request_kind unseen; /* why it will not be followed, or 0 */
};

/* The path is relative to a folder's descriptor, and empty for that descriptor itself. */
struct outlook outlook_for(int folder, const char *path, char *const *environment);
/* Searches PATH, if the name has no slash. */
struct outlook outlook_for_command(const char *name, char *const *environment);

#pragma GCC visibility pop
