/* As much of OpenCL as callbacks.cc needs, for machines too small for a real one. */
#include <stdlib.h>
#include <unistd.h>

struct object {
	void *dispatch;
	void (*destructor)(void *, void *);
};

static void *make(void)
{
	return calloc(1, sizeof(struct object));
}

int clGetPlatformIDs(unsigned room, void **platform, unsigned *count)
{
	return !(*platform = make());
}

int clGetDeviceIDs(void *platform, unsigned long type, unsigned room, void **device, unsigned *count)
{
	return !(*device = make());
}

#define MAKER(name)         \
	void *name(void)    \
	{                   \
		return make(); \
	}

MAKER(clCreateContext)
MAKER(clCreateCommandQueue)
MAKER(clCreateBuffer)
MAKER(clCreateUserEvent)

int clSetMemObjectDestructorCallback(struct object *buffer, void (*destructor)(void *, void *))
{
	buffer->destructor = destructor;
	return 0;
}

int clReleaseMemObject(struct object *buffer)
{
	if (buffer->destructor)
		buffer->destructor(buffer, NULL);
	free(buffer);
	return 0;
}

int clEnqueueReadBuffer(void)
{
	return pause();
}
