/* A library that is linked against a runtime. */
#include <stddef.h>

int cuMemAlloc_v2(long *pointer, size_t size);
int cuMemFree_v2(long pointer);

int use_runtime(size_t size)
{
	long pointer;

	return cuMemAlloc_v2(&pointer, size) || cuMemFree_v2(pointer);
}

#ifdef USE_AT_LOAD
__attribute__((constructor)) static void use_at_load(void)
{
	use_runtime(USE_AT_LOAD);
}
#endif
