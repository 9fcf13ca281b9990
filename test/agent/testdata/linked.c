/* Scenes of a program that is linked against the double. Unless one says otherwise, it keeps 1000 bytes. */
#include "subject.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

int cuMemAlloc_v2(long *pointer, size_t size);
int cuMemAllocFromTheFuture(long *pointer, size_t size);
int cuMemFree_v2(long pointer);
void call_on_free(void (*callback)(void));

static __attribute__((noinline)) long take(size_t size)
{
	long pointer;

	require(!cuMemAlloc_v2(&pointer, size));
	return pointer;
}

static void keep(char **arguments)
{
	take(arguments && *arguments ? atol(*arguments) : 1000);
}

static void uses_a_newer_allocator(char **unused)
{
	require(!cuMemAllocFromTheFuture(&(long){ 0 }, 1000));
}

static int entries_in(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Test frameworks take a tracer for a debugger, and then trap at a failed check. */
static void looks_at_itself(char **unused)
{
	char line[256];

	keep(NULL);
	FILE *status = fopen("/proc/self/status", "r");
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "TracerPid", 9) || !strncmp(line, "Threads", 7) ||
		    !strncmp(line, "SigCgt", 6) || !strncmp(line, "SigBlk", 6))
			fputs(line, stdout);
	}
	printf("%d descriptors; preload %s\n", entries_in("/proc/self/fd"), getenv("LD_PRELOAD") ?: "unset");
}

static void waits_while_a_child_ends(char **unused)
{
	keep(NULL);
	if (!fork())
		_exit(usleep(20000));
	printf("epoll_wait gave %d\n", epoll_wait(epoll_create(1), &(struct epoll_event){ 0 }, 1, 100));
}

static void keeps_its_state(char **unused)
{
	require(!dlopen("libnowhere.so", RTLD_NOW));
	size_t heap = mallinfo2().uordblks;
	errno = EDOM;
	keep(NULL);
	require(errno == EDOM && mallinfo2().uordblks == heap);
	puts(dlerror());
}

static void closes_all_descriptors(char **unused)
{
	cuMemFree_v2(take(7));
	for (int file = 3; file < 1024; file++)
		close(file);
	keep(NULL);
	printf("the next is %d\n", dup(0));
}

static ucontext_t scheduler, fibers[2];
static int running;

static void yield(void)
{
	swapcontext(&fibers[running], &scheduler);
}

static void fiber(void)
{
	cuMemFree_v2(take(7));
}

/* Two fibers are inside a call at once, and leave it in the order in which they came. Each stack ends at a guard page. */
static void switches_fibers(char **unused)
{
	const size_t bytes = 1 << 16;

	call_on_free(yield);
	for (running = 0; running < 2; running++) {
		char *stack = mmap(NULL, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		require(!mprotect(stack, bytes, PROT_READ | PROT_WRITE) && !getcontext(&fibers[running]));
		fibers[running].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = bytes };
		fibers[running].uc_link = &scheduler;
		makecontext(&fibers[running], fiber, 0);
		swapcontext(&scheduler, &fibers[running]);
	}
	for (running = 0; running < 2; running++)
		swapcontext(&scheduler, &fibers[running]);
	keep(NULL);
	puts("both fibers ended");
}

static void *churn_thread(void *pairs)
{
	for (long i = 0; i < (long)pairs; i++)
		cuMemFree_v2(take(7));
	return NULL;
}

/* Four threads each make and free so many blocks of 7 bytes. */
static void churns(char **arguments)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		require(!pthread_create(&threads[i], NULL, churn_thread, (void *)atol(*arguments)));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	keep(NULL);
	puts("churned");
}

static void churns_on_cue(char **arguments)
{
	keep(NULL);
	printf("pid=%d ready\n", getpid());
	require(read(0, &(char){ 0 }, 1) >= 0);
	churns(arguments);
	require(!system("echo and started another"));
}

static void is_killed(char **unused)
{
	churn_thread((void *)500);
	keep(NULL);
	kill(getpid(), SIGKILL);
}

static volatile sig_atomic_t terms;

static void count_term(int number)
{
	terms++;
}

/* It saves its work at the first SIGTERM, and would drop it at a second. With an argument it signals its own group. */
static void counts_terms(char **arguments)
{
	keep(NULL);
	signal(SIGTERM, count_term);
	if (*arguments)
		kill(0, SIGTERM);
	else
		puts("ready");
	while (!terms)
		usleep(1000);
	for (int i = 0; i < 30; i++)
		usleep(10000);
	printf("SIGTERM came %d times\n", terms);
}

/* It touches so many MiB, and keeps so many blocks. */
static void fills_memory(char **arguments)
{
	size_t bytes = atol(arguments[0]) << 20;

	require(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
	for (long i = atol(arguments[1]); i > 0; i--)
		take(64);
	puts("done");
}

static void reap(void)
{
	int status;

	require(wait(&status) > 0 && status == 0);
}

/* So many children each keep 1000 bytes, and all live until the last has them. */
static void starts_a_crowd(char **arguments)
{
	int count = atoi(*arguments), ready[2], done[2];

	require(!pipe(ready) && !pipe(done));
	for (int i = 0; i < count; i++) {
		if (!fork()) {
			keep(NULL);
			close(ready[1]), close(done[1]);
			_exit(read(done[0], &i, 1));
		}
	}
	close(ready[1]);
	require(!read(ready[0], &(char){ 0 }, 1));
	close(done[1]);
	while (count--)
		reap();
}

/* Each child keeps 1 byte more than the one before, from 1 to 12. */
static void starts_children(char **unused)
{
	char self[256] = "", command[512], *none[] = { NULL };
	pid_t child;

	require(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
#define KEEP(size) (char *[]){ self, "keep", #size, NULL }
#define IN_CHILD(start, action) (start() ? reap() : (action, _exit(0)))
	keep(NULL);
	IN_CHILD(fork, take(1));
	require(!clearenv());
	IN_CHILD(fork, execv(self, KEEP(2)));
	IN_CHILD(vfork, execve(self, KEEP(3), none));
	IN_CHILD(fork, execve(self, KEEP(4), NULL));
	IN_CHILD(fork, execl(self, self, "keep", "5", NULL));
	IN_CHILD(fork, execle(self, self, "keep", "6", NULL, (char *[]){ "LD_PRELOAD=", NULL }));
	IN_CHILD(fork, execlp("env", "env", "-i", self, "keep", "7", NULL));
	IN_CHILD(fork, fexecve(fileno(fopen(self, "r")), KEEP(8), none));
	require(!posix_spawn(&child, self, NULL, NULL, KEEP(9), none));
	reap();
	require(!posix_spawnp(NULL, self, NULL, NULL, KEEP(10), none));
	reap();
	snprintf(command, sizeof(command), "LD_PRELOAD= '%s' keep 11 && echo \"$0\" 'it'\\''s quoted' \"${LD_PRELOAD-unset}\"", self);
	require(!system(command));
	snprintf(command, sizeof(command), "%s keep 12", self);
	require(!pclose(popen(command, "r")));
}

/* It becomes a program past the C library, and that waits for its input to end. */
static void execs_by_system_call(char **arguments)
{
	syscall(SYS_execve, "/proc/self/exe", (char *[]){ "linked", "churns_on_cue", "1", NULL }, NULL);
}

static void leaves_the_network(char **unused)
{
	require(!unshare(CLONE_NEWNET));
	keep(NULL);
}

MAIN(SCENE(keep), SCENE(looks_at_itself), SCENE(waits_while_a_child_ends), SCENE(keeps_its_state), SCENE(closes_all_descriptors),
     SCENE(switches_fibers), SCENE(churns), SCENE(churns_on_cue), SCENE(is_killed), SCENE(counts_terms), SCENE(fills_memory),
     SCENE(starts_children), SCENE(execs_by_system_call), SCENE(leaves_the_network), SCENE(uses_a_newer_allocator),
     SCENE(starts_a_crowd))
