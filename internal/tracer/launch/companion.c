/* The companion never starts Go's runtime, which would take its signals and several MiB. */
#define _GNU_SOURCE
#include <glob.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "native.h"

#define LONGEST_REST 30 /* seconds */

/* The job opens our files through /proc, which it may only if we have no more rights than it has. */
static void become_ordinary(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	syscall(SYS_capset, &header, none);
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_NAME, COMPANION_NAME);
	for (int file = FIRST_KEPT_FILE + KEPT_FILES; file < FD_SETSIZE; file++)
		close(file);
}

static uint64_t take_signals(const sigset_t *all)
{
	uint64_t set = 0;

	for (int number; (number = sigtimedwait(all, NULL, &(struct timespec){ 0 })) > 0;)
		set |= 1ULL << (number - 1);
	return set;
}

static bool has_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	char *variable = NULL;
	size_t room;
	bool found = false;

	while (file && !found && getdelim(&variable, &room, 0, file) > 0)
		found = strstr(variable, text);
	free(variable);
	if (file)
		fclose(file);
	return found;
}

static bool is_in_an_environment(const char *text)
{
	glob_t environments = { 0 };
	bool found = false;

	glob("/proc/[0-9]*/environ", GLOB_NOSORT, NULL, &environments);
	for (size_t i = 0; i < environments.gl_pathc && !found; i++)
		found = has_text(environments.gl_pathv[i], text);
	globfree(&environments);
	return found;
}

/* A program that outlives the command may hand the library's path on. That must never become another's file. */
static void outlive_the_job(void)
{
	char library[64];

	snprintf(library, sizeof(library), "/proc/%d/fd/%d", getpid(), FIRST_KEPT_FILE);
	for (unsigned rest = 1; is_in_an_environment(library); rest += rest < LONGEST_REST)
		sleep(rest);
}

__attribute__((constructor)) static void accompany(int count, char **arguments)
{
	sigset_t all;
	uint64_t seen;
	char question;

	if (count < 1 || strcmp(arguments[0], COMPANION_NAME) != 0)
		return;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	become_ordinary();
	while (read(STDIN_FILENO, &question, 1) == 1) {
		seen = take_signals(&all);
		if (write(STDIN_FILENO, &seen, sizeof(seen)) < 0)
			break;
	}
	take_signals(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	outlive_the_job();
	_exit(0);
}
