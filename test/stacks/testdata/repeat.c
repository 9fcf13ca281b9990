// For each number on stdin, allocates so many times from one stack, whose other bytes change.
#include "gpu.h"

#include <string.h>

static cl_context context;

KEEP static void allocate(int round)
{
	char noise[16384];
	__asm__ volatile("" : : "r"(memset(noise, round, sizeof(noise))) : "memory");
	LEAK(8001); // @repeat
}

int main(void)
{
	context = open_context();
	for (int count = 0; printf("made %d\n", count) && !fflush(stdout) && scanf("%d", &count) == 1;)
		for (int round = 0; round < count; round++)
			allocate(round);
	return 0;
}
