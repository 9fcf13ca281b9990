// Preloaded into a program whose kernel takes only buffers, halts it at its first
// launch until its input ends, and prints their sizes as the runtime gives them.
#include <CL/cl.h>
#include <stdio.h>
#include <unistd.h>

static size_t bytes;

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
	size_t actual = 0;
	cl_int status = clGetMemObjectInfo(*(const cl_mem *)value, CL_MEM_SIZE, sizeof actual, &actual, NULL);
	bytes += actual;
	return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
			      const size_t *global, const size_t *local, cl_uint waits, const cl_event *list, cl_event *event)
{
	printf("\nhalted with %zu bytes.\n", bytes);
	fflush(stdout);
	getchar();
	_exit(0);
}
