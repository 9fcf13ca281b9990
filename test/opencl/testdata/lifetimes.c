// Releases buffers that the runtime keeps, and makes calls that it refuses; the argument names
// a case. It prints the most bytes that the runtime had at once and what it has at the end,
// by the runtime's own destructor callbacks.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MiB (1l << 20)
enum { ROUNDS = 8 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static atomic_long alive;
static long most;
static char word[4];

static void CL_CALLBACK destroyed(cl_mem buffer, void *unused)
{
	alive -= MiB;
}

static cl_mem new_buffer(void)
{
	cl_mem made = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, MiB, NULL, NULL);
	clSetMemObjectDestructorCallback(made, destroyed, NULL);
	if ((alive += MiB) > most)
		most = alive;
	return made;
}

// Callbacks come from the runtime's own threads, a moment after a finish has returned.
static void await(long bytes)
{
	while (alive > bytes)
		usleep(100);
}

static void map(int unmap)
{
	for (int i = 0; i < ROUNDS; i++) {
		cl_mem buffer = new_buffer();
		void *pointer = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, MiB, 0, NULL, NULL, NULL); // guilty of mapping
		if (unmap)
			clEnqueueUnmapMemObject(queue, buffer, pointer, 0, NULL, NULL);
		clFinish(queue);
		clReleaseMemObject(buffer);
		if (unmap)
			await(0);
	}
}

static void mapped(void)
{
	map(0);
}

static void unmapped(void)
{
	map(1);
}

static void queued(void)
{
	cl_event gate = clCreateUserEvent(context, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		cl_mem buffer = new_buffer();
		clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof word, word, 1, &gate, NULL);
		clReleaseMemObject(buffer);
	}
	clSetUserEventStatus(gate, CL_COMPLETE);
	clFinish(queue);
	clReleaseEvent(gate);
	await(0);
}

// paced releases each buffer early too, but then waits: in each of the ways that there are.
static void paced(void)
{
	cl_command_queue other = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
	cl_mem kept = clCreateBuffer(context, 0, sizeof word, NULL, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		cl_event done;
		cl_mem buffer = new_buffer();
		clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof word, word, 0, NULL, &done);
		clReleaseMemObject(buffer);
		if (i % 4 == 0)
			clFinish(queue);
		else if (i % 4 == 1)
			clWaitForEvents(1, &done);
		else
			clEnqueueReadBuffer(i % 4 == 2 ? queue : other, kept, CL_TRUE, 0, sizeof word, word, i % 4 == 3,
				i % 4 == 3 ? &done : NULL, NULL);
		clReleaseEvent(done);
		await(0);
	}
	clReleaseMemObject(kept);
	clReleaseCommandQueue(other);
}

static void refused(void)
{
	cl_int status;
	cl_ulong limit;
	unsigned long pages;
	clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL);
	clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 1, NULL, NULL);
	clSVMAlloc(context, CL_MEM_READ_WRITE, 2, 3); // no alignment is odd
	clCreateBuffer(context, 0, limit + 1, NULL, NULL);
	clCreateBuffer(context, 0, -3, NULL, &status);
	if (fscanf(fopen("/proc/self/statm", "r"), "%lu", &pages) == 1)
		setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + 100 * MiB, RLIM_INFINITY});
	clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, 200 * MiB, NULL, &status);
	most = limit;
}

int main(int argc, char **argv)
{
	cl_platform_id platform;
	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 1;
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
#define CASE(name) if (!strcmp(argv[1], #name)) name()
	CASE(mapped);
	CASE(unmapped);
	CASE(queued);
	CASE(paced);
	CASE(refused);
	printf("%ld %ld\n", most, alive);
	clReleaseCommandQueue(queue);
	clReleaseContext(context);
}
