// Leaks through a library and exits at once or, with an argument, when stdin ends.
#include "gpu.h"

void vendor_call(void (*back)(size_t), size_t size);

static cl_context context;

KEEP static void allocate(size_t size)
{
	LEAK(size); // @brief_allocate
}

int main(int count, char **arguments)
{
	context = open_context();
	if (count > 1) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	vendor_call(allocate, 2001); // @brief_main
	return 0;
}
