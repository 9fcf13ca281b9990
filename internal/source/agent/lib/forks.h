/*
 * glibc does not free its lock on the list of objects in a forked child. If one of our walks
 * held it at that moment, the child would hang in its next dlopen. So a fork waits for them.
 */
#pragma once

#pragma GCC visibility push(hidden)

void watch_forks(void);
/* These may be nested. */
void keep_forks_out(void);
void let_forks_in(void);

#pragma GCC visibility pop
