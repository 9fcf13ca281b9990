// Usage: many_stacks N. After a line on stdin, makes a buffer from each of N different stacks and
// says "done"; with 0, it runs out of memory. Built with -DRUNTIME, it is an OpenCL that takes no memory.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LACKING 4242

#ifdef RUNTIME
void *clCreateContext(void *properties, int count, void *devices, void *notify, void *data, int *error)
{
	return (void *)24;
}

void *clCreateBuffer(void *context, long flags, size_t size, void *host, int *error)
{
	static long handle = 0x10000;

	*error = size == LACKING ? -4 : 0;
	return *error ? NULL : (void *)(handle += 64);
}

int clReleaseMemObject(void *buffer)
{
	return 0;
}
#else
void *clCreateContext(void *properties, int count, void *devices, void *notify, void *data, int *error);
void *clCreateBuffer(void *context, long flags, size_t size, void *host, int *error);

static void *context;
static int error;

// Each bit of the path chooses one of two call sites.
static __attribute__((noinline, optimize("O0"))) void descend(int path, int depth)
{
	if (depth == 0)
		clCreateBuffer(context, 0, 64, NULL, &error);
	else if (path & 1)
		descend(path >> 1, depth - 1);
	else
		descend(path / 2, depth - 1);
}

int main(int argc, char **argv)
{
	void *device = (void *)16;
	int stacks = atoi(argv[1]);

	setlinebuf(stdout);
	puts("ready");
	getchar();
	context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
	for (int path = 0; path < stacks; path++) {
		descend(path, 34);
		if (path % 10 == 0)
			usleep(2000);
	}
	if (stacks == 0)
		clCreateBuffer(context, 0, LACKING, NULL, &error);
	puts("done");
	return getchar() != EOF;
}
#endif
