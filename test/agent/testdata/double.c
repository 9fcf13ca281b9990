/* The least of libcuda. It answers at once, and a free runs the program's callback. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef COPY
#define COPY 1
#endif

static long last = COPY * 0x10000000L;
static int shut_down;
static void (*on_free)(void);

void call_on_free(void (*callback)(void))
{
	on_free = callback;
}

/* As the real one does at exit, before the program's own clean-up. */
void shut_down_driver(void)
{
	shut_down = 1;
}

static int allocate(long *pointer, size_t size)
{
	*pointer = __atomic_add_fetch(&last, 256, __ATOMIC_RELAXED);
	return 0;
}

int cuMemAlloc_v2(long *pointer, size_t size)
{
	return allocate(pointer, size);
}

/* No table has this one. */
int cuMemAllocFromTheFuture(long *pointer, size_t size)
{
	return allocate(pointer, size);
}

/* A block must come back to the copy of the library that made it. */
int cuMemFree_v2(long pointer)
{
	if (shut_down)
		return 4;
	if (pointer >> 28 != COPY)
		abort();
	if (on_free)
		on_free();
	return 0;
}

/* As in the real one, a name stands for its newest version. */
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status)
{
	*function = !strcmp(name, "cuMemAlloc")		     ? (void *)cuMemAlloc_v2 :
		    !strcmp(name, "cuMemFree")		     ? (void *)cuMemFree_v2 :
		    !strcmp(name, "cuMemAllocFromTheFuture") ? (void *)cuMemAllocFromTheFuture :
		    !strcmp(name, "cuGetProcAddress")	     ? (void *)cuGetProcAddress_v2 :
							       NULL;
	return *function ? 0 : 500;
}
