/* Allocates 3 MiB as soon as it can: `first_allocation cuda|opencl`. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define BYTES (3 << 20)
#define MAX_PLATFORMS 8

static int through_cuda(void)
{
	CUcontext context;
	CUdeviceptr pointer;

	return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuMemAlloc(&pointer, BYTES);
}

/* The toolkit does not always have OpenCL's headers. */
static int through_opencl(void)
{
	void *loader = dlopen("libOpenCL.so.1", RTLD_NOW), *platform[MAX_PLATFORMS], *device;
	int (*platforms)(unsigned, void **, void *) = dlsym(loader, "clGetPlatformIDs");
	int (*devices)(void *, unsigned long, unsigned, void **, void *) = dlsym(loader, "clGetDeviceIDs");
	void *(*context)(void *, unsigned, void **, void *, void *, void *) = dlsym(loader, "clCreateContext");
	void *(*buffer)(void *, unsigned long, size_t, void *, void *) = dlsym(loader, "clCreateBuffer");
	const unsigned long gpus = 4, read_write = 1;
	unsigned count = 0;
	int status = platforms(MAX_PLATFORMS, platform, &count);

	for (unsigned i = 0; i < count && i < MAX_PLATFORMS && (status = devices(platform[i], gpus, 1, &device, NULL)); i++)
		;
	void *made = status ? NULL : context(NULL, 1, &device, NULL, NULL, &status);

	if (made)
		buffer(made, read_write, BYTES, NULL, &status);
	if (status)
		fprintf(stderr, "OpenCL's error %d, %s a context\n", status, made ? "with" : "without");
	return status != 0;
}

int main(int count, char **arguments)
{
	return count < 2 || (strcmp(arguments[1], "cuda") ? through_opencl() : through_cuda());
}
