// Uses each allocator of the heap. It prints nothing, so the C library has no blocks
// of its own.
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *volatile kept[16];
static volatile size_t too_much = SIZE_MAX / 2;

int main(int argc, char **argv)
{
	void *aligned;
	kept[0] = malloc(1000);
	kept[1] = calloc(30, 100);
	kept[0] = realloc(kept[0], 200000); // it moves
	kept[0] = realloc(kept[0], 50);
	kept[2] = realloc(kept[15], 70); // of null
	kept[3] = aligned_alloc(64, 640);
	kept[4] = memalign(256, 300);
	kept[5] = valloc(5000);
	kept[6] = reallocarray(kept[15], 11, 10);
	kept[7] = strdup("twelve bytes");
	kept[8] = malloc(0);
	if (posix_memalign(&aligned, 128, 900))
		return 1;
	kept[9] = aligned;
	if (argc > 1) { // valgrind counts some of these, which fail or only free
		if ((kept[14] = malloc(too_much)) || (kept[14] = calloc(too_much, 4)) || (kept[14] = realloc(kept[1], too_much)) ||
		    !posix_memalign(&aligned, 3, 8))
			return 1;
		kept[2] = realloc(kept[2], 0);
	}
	for (int i = 2; i < 16; i++)
		free(kept[i]);
	return 0; // with 3050 bytes in use
}
