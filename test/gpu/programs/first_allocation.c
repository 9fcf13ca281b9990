/* Allocates 3 MiB as soon as it can: `first_allocation cuda|opencl`. */
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#define BYTES (3 << 20)

static int through_cuda(void)
{
	CUcontext context;
	CUdeviceptr pointer;

	return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuMemAlloc(&pointer, BYTES);
}

/* The toolkit does not always have OpenCL's headers. */
static int through_opencl(void)
{
	void *loader = dlopen("libOpenCL.so.1", RTLD_NOW), *platform, *device;
	int (*platforms)(unsigned, void **, void *) = dlsym(loader, "clGetPlatformIDs");
	int (*devices)(void *, unsigned long, unsigned, void **, void *) = dlsym(loader, "clGetDeviceIDs");
	void *(*context)(void *, unsigned, void **, void *, void *, void *) = dlsym(loader, "clCreateContext");
	void *(*buffer)(void *, unsigned long, size_t, void *, void *) = dlsym(loader, "clCreateBuffer");
	const unsigned long gpus = 4;

	return !loader || platforms(1, &platform, NULL) || devices(platform, gpus, 1, &device, NULL) ||
	       !buffer(context(NULL, 1, &device, NULL, NULL, NULL), 0, BYTES, NULL, NULL);
}

int main(int count, char **arguments)
{
	return count < 2 || (strcmp(arguments[1], "cuda") ? through_opencl() : through_cuda());
}
