// Allocates through HIP on two GPUs and prints the driver's book of that. Arguments:
// "idle" only starts HIP; "leak" forgets a buffer; "opencl" holds one on PoCL too;
// "greedy" asks for more than a GPU has, and then for more than is left.
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

#include "check.h"

// Debian's headers for HIP would bring a whole compiler with them.
int hipSetDevice(int), hipDeviceSynchronize(void), hipFree(void *), hipHostFree(void *);
int hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned);
enum { OUT_OF_MEMORY = 2 };

#define CL(name) ((__typeof__(name) *)dlsym(opencl, #name))

static void hold_opencl_buffer(size_t size)
{
	// In one namespace, PoCL's and HIP's copies of clang abort each other.
	void *opencl = dlmopen(LM_ID_NEWLM, "libOpenCL.so.1", RTLD_NOW);
	EXPECT(1, opencl != NULL);
	cl_platform_id platform;
	cl_device_id device;
	MUST(CL(clGetPlatformIDs)(1, &platform, NULL));
	MUST(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
	EXPECT(1, CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, size, NULL, NULL) != NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	for (int gpu = 0; gpu < 2; gpu++) {
		MUST(hipSetDevice(gpu));
		MUST(hipDeviceSynchronize());
	}
	if (!strcmp(mode, "opencl"))
		hold_opencl_buffer(5 * MiB);
	if (!strcmp(mode, "greedy")) {
		void *block;
		EXPECT(OUT_OF_MEMORY, hipMalloc(&block, 300ul << 30));
		MUST(hipMalloc(&block, 3ul << 30));
		EXPECT(OUT_OF_MEMORY, hipMalloc(&block, 2ul << 30));
	}
	if (strcmp(mode, "idle")) {
		void *second, *first, *pinned;
		BOOKED(hipMalloc(&second, 48 * MiB)); // guilty of the leak
		MUST(hipSetDevice(0));
		BOOKED(hipMalloc(&first, 16 * MiB));
		BOOKED(hipHostMalloc(&pinned, 8 * MiB, 0));
		BOOKED(hipHostFree(pinned));
		BOOKED(hipFree(first));
		if (strcmp(mode, "leak"))
			BOOKED(hipFree(second));
	}
	print_driver_book();
}
