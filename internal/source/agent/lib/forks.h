/*
 * glibc does not free its lock on the list of objects in a forked child. If another thread held it
 * then, the child would hang in our next walk of that list; and if the holder was one of our walks,
 * in its own next dlopen. So we free the lock in each child.
 */
#pragma once

#include "objects.h"

#pragma GCC visibility push(hidden)

void watch_forks(void);

#pragma GCC visibility pop
