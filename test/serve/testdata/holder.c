// Follows orders from stdin, one a line, and says "done N" after the Nth:
// +BYTES makes a buffer, - releases the latest, ! asks for one that is too large,
// o runs out of memory, t sets a title, f forks a child that leaks some buffers and exits.
// It makes no OpenCL call before the first order.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_BUFFERS 1024

static cl_context make_context(void)
{
	cl_platform_id platform;
	cl_device_id device;

	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		exit(2);
	return clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}

static int leak_in_child(cl_context context)
{
	int status = 1;

	if (fork() == 0) {
		for (int i = 0; i < 10; i++) {
			clReleaseMemObject(clCreateBuffer(context, 0, 65536, NULL, NULL));
			clCreateBuffer(context, 0, 4096, NULL, NULL);
		}
		_exit(0);
	}
	wait(&status);
	return status;
}

// PoCL's device memory is the process's own, so a limit on that makes it run out.
static int run_out(cl_context context)
{
	struct rlimit limit, none;
	cl_int error;

	getrlimit(RLIMIT_AS, &limit);
	none = (struct rlimit){ 0, limit.rlim_max };
	setrlimit(RLIMIT_AS, &none);
	clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, 128 << 20, NULL, &error);
	setrlimit(RLIMIT_AS, &limit);
	return error == CL_SUCCESS;
}

int main(void)
{
	cl_mem buffers[MAX_BUFFERS];
	cl_context context = NULL;
	int live = 0, orders = 0;
	char line[64];
	cl_int error;

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin) && live < MAX_BUFFERS) {
		if (!context)
			context = make_context();
		if (line[0] == '+' && !(buffers[live++] = clCreateBuffer(context, 0, atoll(line + 1), NULL, &error)))
			return 3;
		if (line[0] == '-' && (!live || clReleaseMemObject(buffers[--live])))
			return 4;
		if (line[0] == '!' && clCreateBuffer(context, 0, 1ULL << 45, NULL, &error))
			return 5;
		if (line[0] == 'o' && run_out(context))
			return 7;
		if (line[0] == 't' && prctl(PR_SET_NAME, "worker-3"))
			return 8;
		if (line[0] == 'f' && leak_in_child(context))
			return 6;
		printf("done %d\n", ++orders);
	}
	return 0;
}
