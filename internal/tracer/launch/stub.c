#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "native.h"

extern char **environ;

static struct rlimit open_files;
static int (*exec)(const char *, char *const[], char *const[]) = execve;

/* Go's runtime raises this limit for itself. */
__attribute__((constructor)) static void note_limit(void)
{
	getrlimit(RLIMIT_NOFILE, &open_files);
}

const char *load_agent(const char *library)
{
	void *agent = dlopen(library, RTLD_NOW);

	return agent && (exec = dlsym(agent, "execve")) ? NULL : dlerror();
}

int become(const char *path, char *const arguments[])
{
	setrlimit(RLIMIT_NOFILE, &open_files);
	exec(path, arguments, environ);
	return errno;
}
