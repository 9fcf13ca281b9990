/* Makes one OpenCL buffer as soon as it can, through the loader that it is given. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

#define CALL(function) ((__typeof__(&function))dlsym(loader, #function))

int main(int count, char **arguments)
{
	void *loader = dlopen(arguments[1], RTLD_NOW);
	cl_platform_id platform;
	cl_device_id device;

	if (!loader || CALL(clGetPlatformIDs)(1, &platform, NULL) || CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 1;
	cl_context context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
	return !CALL(clCreateBuffer)(context, 0, atol(arguments[2]), NULL, NULL);
}
