#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "native.h"

static uint64_t ignored, blocked;

/* Runs before Go's runtime replaces the handlers and the mask. */
__attribute__((constructor)) static void note_inherited_signals(void)
{
	struct sigaction action;
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int number = 1; number <= 64; number++) {
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			ignored |= 1ULL << (number - 1);
		if (sigismember(&mask, number) == 1)
			blocked |= 1ULL << (number - 1);
	}
}

struct inherited_signals inherited_signals(void)
{
	return (struct inherited_signals){ ignored, blocked };
}

void restore_signals(struct inherited_signals inherited)
{
	sigset_t mask;

	sigemptyset(&mask);
	for (int number = 1; number <= 64; number++) {
		if (inherited.ignored >> (number - 1) & 1)
			signal(number, SIG_IGN);
		if (inherited.blocked >> (number - 1) & 1)
			sigaddset(&mask, number);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static const int relayed[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
static struct sigaction before[sizeof(relayed) / sizeof(*relayed)];
static pid_t command_pid;
static int news;

/* In C, because Go does not tell who sent a signal. What the command sends its parent is not for itself. */
static void catch(int number, siginfo_t *info, void *context)
{
	int saved = errno;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	struct caught_signal caught = { number, now.tv_sec * 1000000000LL + now.tv_nsec };
	if (info->si_pid != command_pid && write(news, &caught, sizeof(caught)) < 0) {
		/* A full pipe holds enough signals. */
	}
	errno = saved;
}

void catch_signals(pid_t command, int pipe)
{
	struct sigaction action = { .sa_sigaction = catch, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

	command_pid = command;
	news = pipe;
	for (size_t i = 0; i < sizeof(relayed) / sizeof(*relayed); i++)
		sigaction(relayed[i], &action, &before[i]);
}

void release_signals(void)
{
	for (size_t i = 0; i < sizeof(relayed) / sizeof(*relayed); i++)
		sigaction(relayed[i], &before[i], NULL);
}
