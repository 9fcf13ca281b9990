/* Does the steps that its arguments name, in order. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int (*allocate)(void **, size_t), (*release)(void *);
static void *held[64];
static int held_count;
static pthread_t main_thread;

static void *perform(void *steps);

static void require(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "actor: %s failed\n", what);
		exit(99);
	}
}

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	require(library != NULL, path);
	allocate = dlsym(library, "cuMemAlloc_v2");
	release = dlsym(library, "cuMemFree_v2");
}

static void churn(long pairs)
{
	for (void *pointer; pairs > 0; pairs--)
		require(!allocate(&pointer, 100) && !release(pointer), "churn");
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
	siglongjmp(escape, 1);
}

/* Each call is entered and never returns. The next starts at the same depth. */
static void abandon_calls(long count)
{
	void *pointer;

	signal(SIGUSR1, jump_out);
	for (volatile long i = 0; i < count; i++) {
		if (!sigsetjmp(escape, 1))
			allocate(&pointer, 13);
	}
	require(!allocate(&pointer, 1), "a call after a jump");
}

static void confine(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	struct sock_fprog program = { 1, &allow };

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
}

static void await_line(void)
{
	for (char c = 0; c != '\n' && read(0, &c, 1) == 1;)
		;
}

/* The child goes on with the steps. The parent ends as the child does. */
static void hand_over_to_child(void)
{
	int status;

	if (fork() == 0)
		return;
	require(wait(&status) > 0 && WIFEXITED(status), "wait");
	exit(WEXITSTATUS(status));
}

static int has_breakpoint(void *function)
{
	return memchr(function, 0xcc, 8) != NULL;
}

static void await_probes(void)
{
	while (!has_breakpoint(allocate) || !has_breakpoint(release))
		usleep(200);
}

/* Calls a function if there is one. Either way it passes the place that the call returns to. */
void call_if_any(void *argument, int (*function)(void *));
extern const volatile unsigned char after_call;
__asm__("call_if_any: push %rbx; test %rsi, %rsi; jz after_call; call *%rsi; after_call: nop; pop %rbx; ret");

/* Frees, and then loops through that place for as long as it has a breakpoint. */
static void loop_past_free(void)
{
	call_if_any(held[--held_count], release);
	while (after_call != 0xcc)
		usleep(200);
	while (after_call == 0xcc)
		call_if_any(NULL, NULL);
	call_if_any(held[--held_count], release);
}

/* Reads a file as git does, and as cat does. */
static void compare(const char *path)
{
	int file = open(path, O_RDONLY);
	size_t size = lseek(file, 0, SEEK_END);
	char *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0), *copied = malloc(size);

	require(mapped != MAP_FAILED && pread(file, copied, size, 0) == size && !memcmp(mapped, copied, size), "compare");
}

/* The children wait for the end of the input, and then go on with the steps. */
static void brood(int children)
{
	int status;

	for (int i = 0; i < children; i++) {
		if (fork() == 0) {
			for (char c; read(0, &c, 1) == 1;)
				;
			return;
		}
	}
	dprintf(1, "brooding\n");
	while (wait(&status) > 0)
		require(status == 0, "a child");
	exit(0);
}

static void *outlive_main(void *steps)
{
	pthread_join(main_thread, NULL);
	exit((long)perform(steps));
}

static void *perform(void *steps)
{
	pthread_t thread;

	for (char **next = steps, *step; (step = *next++);) {
		if (!strcmp(step, "load"))
			load(*next++);
		else if (!strcmp(step, "map"))
			require(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(*next++, O_RDONLY), 0) != MAP_FAILED, step);
		else if (!strcmp(step, "alloc"))
			require(!allocate(&held[held_count++], atol(*next++)), step);
		else if (!strcmp(step, "free"))
			require(!release(held[--held_count]), step);
		else if (!strcmp(step, "loop"))
			loop_past_free();
		else if (!strcmp(step, "churn"))
			churn(atol(*next++));
		else if (!strcmp(step, "abandon"))
			abandon_calls(atol(*next++));
		else if (!strcmp(step, "say"))
			dprintf(1, "%s\n", *next++);
		else if (!strcmp(step, "pid"))
			dprintf(1, "pid=%d\n", getpid());
		else if (!strcmp(step, "wait"))
			await_line();
		else if (!strcmp(step, "pause")) {
			dprintf(1, "paused\n");
			await_line();
		} else if (!strcmp(step, "nap"))
			usleep(1000 * atol(*next++));
		else if (!strcmp(step, "tag"))
			next++;
		else if (!strcmp(step, "probed"))
			await_probes();
		else if (!strcmp(step, "compare"))
			compare(*next++);
		else if (!strcmp(step, "break")) /* stops for a debugger, and shows it the function */
			__asm__ volatile("int3" : : "a"(allocate));
		else if (!strcmp(step, "brood"))
			brood(atoi(*next++));
		else if (!strcmp(step, "confine"))
			confine();
		else if (!strcmp(step, "fork"))
			hand_over_to_child();
		else if (!strcmp(step, "kill"))
			kill(getpid(), SIGKILL);
		else if (!strcmp(step, "exec"))
			require(execv("/proc/thread-self/exe", next - 1) == 0, step);
		else if (!strcmp(step, "thread")) {
			require(!pthread_create(&thread, NULL, perform, next) && !pthread_join(thread, NULL), step);
			break;
		} else if (!strcmp(step, "outlive")) {
			require(!pthread_create(&thread, NULL, outlive_main, next), step);
			pthread_exit(NULL);
		} else
			require(0, step);
	}
	return NULL;
}

int main(int count, char **arguments)
{
	main_thread = pthread_self();
	perform(arguments + 1);
	return 0;
}
