/* A library that loads its runtime itself, and keeps each function in a variable of the same name. */
#include <dlfcn.h>
#include <stddef.h>

int (*cuMemAlloc_v2)(long *pointer, size_t size);
int cuMemCreate(void) __attribute__((weak));

int use_runtime(size_t size)
{
	long pointer;

	if (!cuMemAlloc_v2)
		cuMemAlloc_v2 = dlsym(dlopen(RUNTIME, RTLD_NOW), "cuMemAlloc_v2");
	return cuMemCreate || cuMemAlloc_v2(&pointer, size);
}
