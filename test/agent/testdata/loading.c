/* Scenes of a program that loads the libraries that it is given. It builds with musl and with old glibcs too. */
#include "subject.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

typedef int allocator(long *pointer, size_t size);

static void *load(const char *path, int flags)
{
	void *library = dlopen(path, RTLD_NOW | flags);

	require(library);
	return library;
}

static __attribute__((noinline)) void keep_through(void *function, size_t size)
{
	long pointer;

	require(function && !((allocator *)function)(&pointer, size));
}

/* Servers that use signalfd block every signal. It calls at once, and leaves at once. */
static void calls_with_signals_blocked(char **paths)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	keep_through(dlsym(load(*paths, 0), "cuMemAlloc_v2"), 1000);
}

static void *ask_driver(const char *path, const char *name)
{
	int (*look_up)(const char *, void **, int, long, int *) = dlsym(load(path, 0), "cuGetProcAddress_v2");
	void *function;

	/* CUDA's runtime first asks the look-up for itself. */
	require(!look_up("cuGetProcAddress", (void **)&look_up, 12000, 0, NULL) && !look_up(name, &function, 12000, 0, NULL));
	return function;
}

int cuMemCreate(void) __attribute__((weak));

static void asks_the_driver(char **paths)
{
	require(!cuMemCreate); /* no library has it */
	keep_through(ask_driver(*paths, "cuMemAlloc"), 1000);
	ask_driver(*paths, "cuMemAllocFromTheFuture");
}

static void frees_too_late(char **paths)
{
	int (*release)(long) = ask_driver(*paths, "cuMemFree");
	long pointer;

	require(!((allocator *)ask_driver(*paths, "cuMemAlloc"))(&pointer, 1000));
	((void (*)(void))dlsym(load(*paths, 0), "shut_down_driver"))();
	require(release(pointer));
}

static void uses_a_newer_allocator(char **paths)
{
	keep_through(ask_driver(*paths, "cuMemAllocFromTheFuture"), 1000);
}

static void say_where(void *handle, const char *name)
{
	void *function = dlsym(handle, name);
	const char *error = dlerror();
	Dl_info info = { "nowhere" };

	if (function)
		require(dladdr(function, &info));
	printf("%s is in %s, with %s error\n", name, info.dli_fname, error ? "an" : "no");
}

/* A runtime that is not loaded, or not global, must not seem to be. */
static void searches(char **paths)
{
	for (int stage = 0; stage < 3; stage++) {
		say_where(RTLD_DEFAULT, "cuMemAlloc_v2");
		say_where(RTLD_NEXT, "cuMemAlloc_v2");
		say_where(load(NULL, 0), "cuMemAlloc_v2");
		say_where(RTLD_NEXT, "getpid");
		say_where(load(*paths, stage ? RTLD_GLOBAL : 0), "cuMemCreate");
	}
	keep_through(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), 1000);
}

static void use(void *plugin, size_t size)
{
	require(!((int (*)(size_t))dlsym(plugin, "use_runtime"))(size));
}

/* Each plugin has its own copy of the runtime. They take 1, 2, 4 and 8 bytes. */
static void mixes_plugins(char **paths)
{
	void *first = load(paths[0], 0), *second = load(paths[1], 0);

	use(first, 1);
	use(second, 2);
	require(!dlclose(first) && !dlclose(second));
	use(load(paths[1], 0), 4);
	use(load(paths[0], 0), 8);
}

static void uses_plugin(char **paths)
{
	use(load(*paths, 0), 1000);
}

#ifdef __GLIBC__
static void binds_deeply(char **paths)
{
	use(load(*paths, RTLD_DEEPBIND), 1000);
}

static void opens_a_namespace(char **paths)
{
	use(dlmopen(LM_ID_NEWLM, *paths, RTLD_NOW), 1000);
}

static void *fork_and_keep(void *allocate)
{
	int status;

	if (!fork()) {
		alarm(60);
		keep_through(allocate, 1000);
		exit(0);
	}
	require(wait(&status) > 0 && status == 0);
	return NULL;
}

static int fork_in_another_thread(struct dl_phdr_info *info, size_t size, void *allocate)
{
	pthread_t forker;

	require(!pthread_create(&forker, NULL, fork_and_keep, allocate) && !pthread_join(forker, NULL));
	return 1;
}

/* The child inherits the loader's lock, as when another thread is just loading a library. */
static void forks_during_a_walk(char **paths)
{
	dl_iterate_phdr(fork_in_another_thread, dlsym(load(*paths, 0), "cuMemAlloc_v2"));
}

#define ONLY_WITH_GLIBC SCENE(binds_deeply), SCENE(opens_a_namespace), SCENE(forks_during_a_walk)
#else
#define ONLY_WITH_GLIBC
#endif

MAIN(SCENE(calls_with_signals_blocked), SCENE(asks_the_driver), SCENE(uses_a_newer_allocator), SCENE(searches),
     SCENE(mixes_plugins), SCENE(frees_too_late), SCENE(uses_plugin), ONLY_WITH_GLIBC)
