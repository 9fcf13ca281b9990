// Allocates Intel's unified shared memory, as SYCL does, beside a buffer. It prints what the
// runtime says of the pointers that are left, by kind.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>

#define MiB (1ul << 20)
#define FIND(name) name##_fn name = (name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name)

static void must(int holds, int line)
{
	if (!holds)
		fprintf(stderr, "line %d failed\n", line), exit(1);
}
#define MUST(holds) must(!!(holds), __LINE__)

int main(void)
{
	cl_platform_id platform;
	cl_device_id device;
	cl_int status;
	MUST(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	FIND(clDeviceMemAllocINTEL);
	FIND(clSharedMemAllocINTEL);
	FIND(clHostMemAllocINTEL);
	FIND(clMemFreeINTEL);
	FIND(clMemBlockingFreeINTEL);
	FIND(clGetMemAllocInfoINTEL);

	void *kept[] = {
		clDeviceMemAllocINTEL(context, device, NULL, 2 * MiB, 0, NULL), // guilty of the leak
		clSharedMemAllocINTEL(context, device, NULL, 3 * MiB, 0, &status),
		clHostMemAllocINTEL(context, NULL, 5 * MiB, 0, &status),
	};
	MUST(!clMemFreeINTEL(context, clDeviceMemAllocINTEL(context, device, NULL, 16 * MiB, 0, NULL)));
	MUST(!clMemBlockingFreeINTEL(context, clSharedMemAllocINTEL(context, NULL, NULL, 8 * MiB, 0, NULL)));
	MUST(clMemFreeINTEL(NULL, kept[0]) == CL_INVALID_CONTEXT);
	MUST(!clDeviceMemAllocINTEL(context, device, NULL, 1ul << 50, 0, &status) && status == CL_INVALID_BUFFER_SIZE);
	MUST(!clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, MiB, NULL, NULL)));

	for (int i = 0; i < 3; i++) {
		size_t size;
		cl_unified_shared_memory_type_intel type;
		MUST(!clGetMemAllocInfoINTEL(context, kept[i], CL_MEM_ALLOC_SIZE_INTEL, sizeof size, &size, NULL));
		MUST(!clGetMemAllocInfoINTEL(context, kept[i], CL_MEM_ALLOC_TYPE_INTEL, sizeof type, &type, NULL));
		printf("%s\"%s\": %zu", i ? ", " : "{",
			type == CL_MEM_TYPE_HOST_INTEL ? "host" : type == CL_MEM_TYPE_SHARED_INTEL ? "managed" : "device", size);
	}
	puts("}");
}
