// Tests find an allocation by its size, and a line by the "@name" in its comment.
#pragma once

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noipa))
// Stops the compiler from making the call before it a jump.
#define STAY() __asm__ volatile("")
#define LEAK(size) \
	if (!clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL)) \
		exit(3)

static inline cl_context open_context(void)
{
	cl_platform_id platform;
	cl_device_id device;

	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		exit(2);
	return clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}
