// Makes stacks that never repeat, as fast as it can, once a line comes on stdin.
#include "gpu.h"

#include <alloca.h>
#include <string.h>

static cl_context context;

KEEP static void churn(int round)
{
	size_t bytes = 32768 + round * 16;
	__asm__ volatile("" : : "r"(memset(alloca(bytes), round, bytes)) : "memory");
	clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL));
	STAY();
}

KEEP static void large(void)
{
	LEAK(32 << 20); // @large
}

int main(void)
{
	context = open_context();
	puts("ready");
	fflush(stdout);
	getchar();
	for (int round = 0; round < 2000; round++)
		churn(round);
	large(); // @flood_main
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
