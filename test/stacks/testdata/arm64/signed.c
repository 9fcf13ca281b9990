// Built with signed return addresses and without frame pointers.
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <sys/auxv.h>
#include <unistd.h>

#include "../gpu.h"

KEEP static cl_mem inner(cl_context context, size_t size)
{
	cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL); // @arm_inner

	STAY();
	return buffer;
}

KEEP static void outer(cl_context context)
{
	clReleaseMemObject(inner(context, 5000)); // @arm_freed
	inner(context, 300); // @arm_kept
	STAY();
}

static int is_probed(void *function)
{
	const unsigned breakpoint = 0xd4200000, mask = 0xffe0001f;
	volatile unsigned *code = function;

	return (code[0] & mask) == breakpoint || (code[1] & mask) == breakpoint;
}

// With an argument it waits until it has been given probes.
int main(int argc, char **argv)
{
	// Without that, nothing would be signed.
	if (!(getauxval(AT_HWCAP) & HWCAP_PACA) || getauxval(AT_PAGESZ) == 4096)
		return 1;
	while (argc > 1 && !is_probed(clReleaseMemObject))
		usleep(10000);
	if (argc > 1)
		sleep(1); // for the rest of them
	cl_context context = open_context();

	for (int i = 0; i < 100; i++)
		outer(context); // @arm_main
	// The status is the tenth argument, and so on the stack.
	cl_int status = 0;
	clCreateImage3D(context, 0, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, 2, 3, 5, 0, 0, NULL, &status);
	return status != CL_MEM_OBJECT_ALLOCATION_FAILURE;
}
