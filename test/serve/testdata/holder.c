// Follows orders from stdin, one a line, and says "done N" after the Nth:
// +BYTES makes a buffer, - releases the latest, ! asks for one that cannot be had.
// It makes no OpenCL call before the first order.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_BUFFERS 1024

static cl_context make_context(void)
{
	cl_platform_id platform;
	cl_device_id device;

	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		exit(2);
	return clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}

int main(void)
{
	cl_mem buffers[MAX_BUFFERS];
	cl_context context = NULL;
	int live = 0, orders = 0;
	char line[64];
	cl_int error;

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin) && live < MAX_BUFFERS) {
		if (!context)
			context = make_context();
		if (line[0] == '+' && !(buffers[live++] = clCreateBuffer(context, 0, atoll(line + 1), NULL, &error)))
			return 3;
		if (line[0] == '-' && (!live || clReleaseMemObject(buffers[--live])))
			return 4;
		if (line[0] == '!' && clCreateBuffer(context, 0, 1ULL << 45, NULL, &error))
			return 5;
		printf("done %d\n", ++orders);
	}
	return 0;
}
