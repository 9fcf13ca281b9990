#include "forks.h"
#include "system.h"

#define NAP_NANOSECONDS 20000
/* Either side gives up in the end, for the other may be waiting for a lock that it holds. */
#define MOST_NAPS 5000

IMPORT int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *library);

static int walkers, forkers;
/* Also above 0 while this thread forks, since other handlers may then call a runtime. */
static __thread int depth __attribute__((tls_model("initial-exec")));

#define ADD(counter, amount) __atomic_add_fetch(&(counter), amount, __ATOMIC_SEQ_CST)

void keep_forks_out(void)
{
	if (depth++)
		return;
	ADD(walkers, 1);
	for (int naps = 0; ADD(forkers, 0) > 0 && naps < MOST_NAPS; naps++) {
		ADD(walkers, -1);
		nap(NAP_NANOSECONDS);
		ADD(walkers, 1);
	}
}

void let_forks_in(void)
{
	if (!--depth)
		ADD(walkers, -1);
}

static void before_fork(void)
{
	depth++;
	ADD(forkers, 1);
	for (int naps = 0; ADD(walkers, 0) > 0 && naps < MOST_NAPS; naps++)
		nap(NAP_NANOSECONDS);
}

static void after_fork_in_parent(void)
{
	ADD(forkers, -1);
	depth--;
}

static void after_fork_in_child(void)
{
	walkers = forkers = 0;
	depth--;
}

void watch_forks(void)
{
	if (__register_atfork)
		__register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}
