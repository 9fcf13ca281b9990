// Built with signed return addresses and without frame pointers.
#include <sys/auxv.h>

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

int main(void)
{
	// Without that, nothing would be signed.
	if (!(getauxval(AT_HWCAP) & HWCAP_PACA) || getauxval(AT_PAGESZ) == 4096)
		return 1;
	cl_context context = open_context();

	for (int i = 0; i < 100; i++)
		outer(context); // @arm_main
	return 0;
}
