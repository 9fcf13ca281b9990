// Makes one group of calls, named by its argument, on a real runtime. It never asks
// anything about the device.
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(works) ({ __auto_type result = (works); if (!result) fprintf(stderr, "line %d fails\n", __LINE__), exit(1); result; })

static cl_platform_id platform;
static cl_context context;

static cl_mem buffer(size_t size)
{
	return MUST(clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL));
}

static void two_buffers(void)
{
	cl_mem first = buffer(128), second = buffer(64);
	clReleaseMemObject(first), clReleaseMemObject(second);
}

static void released_once(void)
{
	cl_mem mem = buffer(1024);
	clRetainMemObject(mem), clReleaseMemObject(mem);
}

static void released_twice(void)
{
	cl_mem mem = buffer(1024);
	clRetainMemObject(mem), clReleaseMemObject(mem), clReleaseMemObject(mem);
}

static void failed_release(void)
{
	MUST(clReleaseMemObject(NULL));
}

static void view_holds_parent(void)
{
	cl_mem parent = buffer(4096);
	MUST(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 256}, NULL));
	clReleaseMemObject(parent);
	clReleaseContext(context);
}

static void view_goes_first(void)
{
	cl_mem parent = buffer(4096);
	clReleaseMemObject(MUST(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 256}, NULL)));
}

static void CL_CALLBACK release_other(cl_mem mem, void *other)
{
	MUST(clReleaseMemObject(other) == CL_SUCCESS);
}

static void destructor(void)
{
	cl_mem outer = buffer(100);
	clSetMemObjectDestructorCallback(outer, release_other, buffer(20));
	clReleaseMemObject(outer);
}

static void context_from_type(void)
{
	cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
	context = MUST(clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL));
	buffer(300);
}

static void svm_aliases(void)
{
	static char own[512];
	char *svm = MUST(clSVMAlloc(context, CL_MEM_READ_WRITE, 8192, 0));
	cl_mem whole = MUST(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 8192, svm, NULL));
	cl_mem part = MUST(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 1024, svm + 4096, NULL));
	MUST(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 100, svm, NULL));
	MUST(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof own, own, NULL));
	clReleaseMemObject(whole), clReleaseMemObject(part);
	clSVMFree(context, svm);
}

// Only the clone is left, and it keeps the program and the context.
static void kernels(void)
{
	const char *source = "kernel void a(global int *x) {} kernel void b(global int *x) {}";
	cl_program program = MUST(clCreateProgramWithSource(context, 1, &source, NULL, NULL));
	MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) == CL_SUCCESS);
	cl_uint count;
	cl_kernel made[3] = {[2] = (cl_kernel)&count};
	clCreateKernelsInProgram(program, 0, NULL, &count);
	MUST(clCreateKernelsInProgram(program, 3, made, NULL) == CL_SUCCESS);
	MUST(clCloneKernel(made[1], NULL));
	clReleaseKernel(made[0]), clReleaseKernel(made[1]), clReleaseProgram(program), clReleaseContext(context);
}

enum { THREADS = 8, ROUNDS = 10000 };
static cl_mem passed;

// Each releases whichever buffer was made before its own, mostly another thread's
// where there are cores enough, and the runtime gives that handle out again at once.
static void *race(void *size)
{
	for (int i = 0; i < ROUNDS; i++) {
		cl_mem other = __atomic_exchange_n(&passed, buffer((size_t)size), __ATOMIC_SEQ_CST);
		if (other)
			clReleaseMemObject(other);
	}
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&all[i], NULL, race, (void *)(100 * (i + 1)));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
	clReleaseMemObject(passed);
}

int main(int argc, char **argv)
{
	cl_device_id device;
	MUST(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	context = MUST(clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
#define GROUP(name) if (!strcmp(argv[1], #name)) return name(), 0
	GROUP(two_buffers); GROUP(released_once); GROUP(released_twice); GROUP(failed_release); GROUP(view_holds_parent);
	GROUP(view_goes_first); GROUP(destructor); GROUP(context_from_type); GROUP(svm_aliases); GROUP(kernels); GROUP(threads);
	return 2;
}
