/* Shares the variables of own_loader.c, of which the loader gives it copies. */
#include "subject.h"

#include <dlfcn.h>

extern int (*cuMemAlloc_v2)(long *pointer, size_t size);
int use_runtime(size_t size);

int main(void)
{
	require(!cuMemAlloc_v2 && dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") == &cuMemAlloc_v2);
	return use_runtime(1000);
}
