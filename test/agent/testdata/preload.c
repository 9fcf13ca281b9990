/* Another tool's preload, which wraps an allocator and dlopen. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int cuMemAlloc_v2(long *pointer, size_t size)
{
	printf("the other preload saw %zu\n", size);
	return ((int (*)(long *, size_t))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(pointer, size);
}

void *dlopen(const char *path, int flags)
{
	puts("the other preload saw dlopen");
	return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}
