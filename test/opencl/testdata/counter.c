// Preloaded, it counts a program's buffers by the runtime's own destructor callbacks.
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t peak, allocated, freed, allocations;

static void CL_CALLBACK count_free(cl_mem mem, void *size)
{
	pthread_mutex_lock(&lock);
	freed += (size_t)size;
	pthread_mutex_unlock(&lock);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
	cl_mem mem = ((__typeof__(clCreateBuffer) *)dlsym(RTLD_NEXT, "clCreateBuffer"))(context, flags, size, host, status);
	if (!mem)
		return NULL;
	clSetMemObjectDestructorCallback(mem, count_free, (void *)size);
	pthread_mutex_lock(&lock);
	allocations++;
	allocated += size;
	if (allocated - freed > peak)
		peak = allocated - freed;
	pthread_mutex_unlock(&lock);
	return mem;
}

__attribute__((destructor)) static void print_counts(void)
{
	if (allocations)
		printf("\ncounted: %zu %zu %zu %zu\n", peak, allocated, freed, allocations);
}
