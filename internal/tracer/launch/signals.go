package launch

/*
#cgo CFLAGS: -Wall -Werror
#include <errno.h>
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

static const int relayed[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM };
static struct sigaction before[sizeof(relayed) / sizeof(*relayed)];
static pid_t command;

// In C, because Go does not tell who sent a signal. The terminal sends its keys to the
// command too, and many programs take a second Ctrl-C as an order to drop everything.
static void relay(int number, siginfo_t *info, void *context)
{
	int saved = errno;
	int is_key = info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);

	if (!is_key && info->si_pid != command)
		kill(command, number);
	errno = saved;
}

static void start_relay(pid_t to)
{
	struct sigaction action = { .sa_sigaction = relay, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

	command = to;
	for (size_t i = 0; i < sizeof(relayed) / sizeof(*relayed); i++)
		sigaction(relayed[i], &action, &before[i]);
}

static void stop_relay(void)
{
	for (size_t i = 0; i < sizeof(relayed) / sizeof(*relayed); i++)
		sigaction(relayed[i], &before[i], NULL);
}
*/
import "C"

// ignoredSignals returns the set that our parent had us ignore. The command is to
// inherit it.
func ignoredSignals() uint64 { return uint64(C.ignored_signals()) }

func ignoreSignals(set uint64) { C.ignore_signals(C.ulonglong(set)) }

// relaySignals passes on to the command the signals that are meant to end or steer it.
func relaySignals(pid int) (stop func()) {
	C.start_relay(C.pid_t(pid))
	return func() { C.stop_relay() }
}
