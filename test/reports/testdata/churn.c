// churn ROUNDS: keeps one buffer of 4096 B, and in each round makes and releases one
// of up to 1 MiB. With "wait" after that, it waits for a line first and for EOF last.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static cl_context context;

__attribute__((noinline)) static cl_mem make(size_t size) {
	cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
	if (!buffer)
		exit(3);
	return buffer;
}

__attribute__((noinline)) static void churn(long rounds) {
	for (long round = 0; round < rounds; round++)
		clReleaseMemObject(make((1 << 20) >> round % 8));
	printf("did %ld\n", rounds);
	fflush(stdout);
}

int main(int argc, char **argv) {
	cl_platform_id platform;
	cl_device_id device;
	if (argc > 2 && argv[2][0] == 'w') {
		puts("loaded");
		fflush(stdout);
		getchar();
	}
	if (argc < 2 || clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 2;
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	make(4096);
	churn(atol(argv[1]));
	while (getchar() != EOF)
		;
	return 0;
}
