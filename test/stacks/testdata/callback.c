// Allocates within a call that is itself watched.
#include "gpu.h"

static cl_context context;

KEEP static void on_destroyed(cl_mem buffer, void *data)
{
	LEAK(7401); // @in_callback
	STAY();
}

int main(void)
{
	context = open_context();
	cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);

	clSetMemObjectDestructorCallback(buffer, on_destroyed, NULL);
	clReleaseMemObject(buffer); // @releases
	STAY();
	return 0;
}
