/* The least of libcuda. It answers at once, and hands out freed addresses again. */
#include <signal.h>
#include <stdlib.h>

/* Shifts the functions, as a new version of a library would. */
#ifdef PADDING
__attribute__((used)) static void padding(void)
{
	__asm__ volatile(".fill " PADDING ", 1, 0x90");
}
#endif

int cuMemAlloc_v2(void **pointer, size_t size)
{
	if (size == 13) /* lets the caller leave by longjmp */
		raise(SIGUSR1);
	*pointer = size ? malloc(16) : NULL;
	return *pointer ? 0 : 1;
}

int cuMemFree_v2(void *pointer)
{
	free(pointer);
	return 0;
}
