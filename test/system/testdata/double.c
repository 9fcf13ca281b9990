/* The least of libcuda. It answers at once, and hands out freed addresses again. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Shifts the functions, as a new version of a library would. */
#ifdef PADDING
__attribute__((used)) static void padding(void)
{
	__asm__ volatile(".fill " PADDING ", 1, 0x90");
}
#endif

/*
 * Real runtimes take long to load, which is how a tracer can vouch for a process. This
 * one waits for a line while the dynamic linker relocates it.
 */
#ifdef PACED
static void nothing(void)
{
}

static void (*wait_for_line(void))(void)
{
	char c = write(1, "paused\n", 7);

	while (c != '\n' && read(0, &c, 1) == 1)
		;
	return nothing;
}

static void paced(void) __attribute__((ifunc("wait_for_line")));

void resolve_me(void)
{
	paced();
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
