package launch

/*
#include <signal.h>
#include <stddef.h>

static unsigned long long ignored;

// Runs before Go's runtime replaces the handlers.
__attribute__((constructor)) static void note_ignored_signals(void)
{
	struct sigaction action;

	for (int signal = 1; signal <= 64; signal++) {
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			ignored |= 1ULL << (signal - 1);
	}
}

static unsigned long long ignored_signals(void) { return ignored; }

static void ignore_signals(unsigned long long set)
{
	for (int number = 1; number <= 64; number++) {
		if (set >> (number - 1) & 1)
			signal(number, SIG_IGN);
	}
}
*/
import "C"

// ignoredSignals returns the set that our parent had us ignore. The command is to
// inherit it.
func ignoredSignals() uint64 { return uint64(C.ignored_signals()) }

func ignoreSignals(set uint64) { C.ignore_signals(C.ulonglong(set)) }
