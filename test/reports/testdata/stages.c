// Holds 48 MiB of weights and, at the peak, six stages of 16 MiB each. With an argument,
// each stage is freed before the next is made.

#include <CL/cl.h>

int main(int argc, char **argv)
{
	cl_platform_id platform;
	cl_device_id device;
	(void)argv;
	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 1;
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_mem stages[6], weights = clCreateBuffer(context, CL_MEM_READ_WRITE, 48 << 20, NULL, NULL);
	for (int i = 0; i < 6; i++) {
		stages[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, 16 << 20, NULL, NULL);
		if (argc > 1)
			clReleaseMemObject(stages[i]);
	}
	for (int i = 0; i < 6 && argc == 1; i++)
		clReleaseMemObject(stages[i]);
	clReleaseMemObject(weights);
	return clReleaseContext(context);
}
