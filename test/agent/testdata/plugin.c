/* A library that is linked against a runtime. */
#include <stddef.h>

int cuMemAlloc_v2(long *pointer, size_t size);
int cuMemFree_v2(long pointer);

int use_runtime(size_t size)
{
	long pointer;

	return cuMemAlloc_v2(&pointer, size) || cuMemFree_v2(pointer);
}
