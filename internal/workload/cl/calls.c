#define _GNU_SOURCE
#include "calls.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define POINTER(number) ((void *)(uintptr_t)(number))

#define COUNTING(name, verb)                                                   \
	cl_int name(enum counted type, handle object)                          \
	{                                                                      \
		switch (type) {                                                \
		case MEM: return cl##verb##MemObject(POINTER(object));         \
		case CONTEXT: return cl##verb##Context(POINTER(object));       \
		case QUEUE: return cl##verb##CommandQueue(POINTER(object));    \
		case PROGRAM: return cl##verb##Program(POINTER(object));       \
		case KERNEL: return cl##verb##Kernel(POINTER(object));         \
		case SAMPLER: return cl##verb##Sampler(POINTER(object));       \
		case EVENT: return cl##verb##Event(POINTER(object));           \
		}                                                              \
		return CL_INVALID_VALUE;                                       \
	}

COUNTING(retain, Retain)
COUNTING(release, Release)

// Linking to OpenCL 3.0's functions would keep the program from starting with an
// older loader, such as those of some CUDA toolkits.
#define IF_PRESENT(function) ((__typeof__(function) *)dlsym(RTLD_DEFAULT, #function))

bool loader_has_properties(void)
{
	return IF_PRESENT(clCreateBufferWithProperties) && IF_PRESENT(clCreateImageWithProperties);
}

static const cl_mem_properties no_properties[] = {0};

struct made create_buffer(enum entry entry, handle context, cl_mem_flags flags, size_t size, handle host)
{
	cl_int status = CL_SUCCESS;
	cl_mem buffer = entry == WITH_PROPERTIES
		? IF_PRESENT(clCreateBufferWithProperties)(POINTER(context), no_properties, flags, size, POINTER(host), &status)
		: clCreateBuffer(POINTER(context), flags, size, POINTER(host), entry == WITHOUT_STATUS ? NULL : &status);
	return (struct made){(uintptr_t)buffer, status};
}

struct made create_sub_buffer(handle parent, size_t origin, size_t size)
{
	cl_int status = CL_SUCCESS;
	cl_buffer_region region = {origin, size};
	cl_mem view = clCreateSubBuffer(POINTER(parent), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
	return (struct made){(uintptr_t)view, status};
}

struct made create_image(enum entry entry, handle context, cl_image_format format, cl_image_desc desc, handle viewed)
{
	cl_int status = CL_SUCCESS;
	cl_mem_flags flags = viewed ? 0 : CL_MEM_READ_WRITE;
	cl_mem image;
	desc.buffer = POINTER(viewed);
	if (entry == WITH_PROPERTIES)
		image = IF_PRESENT(clCreateImageWithProperties)(POINTER(context), no_properties, flags, &format, &desc, NULL, &status);
	else if (entry != LEGACY)
		image = clCreateImage(POINTER(context), flags, &format, &desc, NULL, &status);
	else if (desc.image_type == CL_MEM_OBJECT_IMAGE2D)
		image = clCreateImage2D(POINTER(context), flags, &format, desc.image_width, desc.image_height, 0, NULL, &status);
	else
		image = clCreateImage3D(POINTER(context), flags, &format, desc.image_width, desc.image_height, desc.image_depth, 0, 0,
			NULL, &status);
	return (struct made){(uintptr_t)image, status};
}

struct made create_sampler(handle context)
{
	cl_int status = CL_SUCCESS;
	cl_sampler sampler = clCreateSampler(POINTER(context), CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, &status);
	return (struct made){(uintptr_t)sampler, status};
}

handle svm_alloc(handle context, size_t size)
{
	return (uintptr_t)clSVMAlloc(POINTER(context), CL_MEM_READ_WRITE, size, 0);
}

void svm_free(handle context, handle pointer)
{
	clSVMFree(POINTER(context), POINTER(pointer));
}

struct queued_free {
	cl_context context;
	atomic_bool done;
};

static void CL_CALLBACK free_each(cl_command_queue queue, cl_uint count, void *pointers[], void *data)
{
	struct queued_free *job = data;
	for (cl_uint i = 0; i < count; i++)
		clSVMFree(job->context, pointers[i]);
	job->done = true;
}

cl_int svm_free_queued(handle queue, handle context, cl_uint count, handle *pointers, bool in_callback)
{
	struct queued_free *job = calloc(1, sizeof *job);
	if (!job)
		return CL_OUT_OF_HOST_MEMORY;
	job->context = POINTER(context);
	job->done = !in_callback;
	cl_int status = clEnqueueSVMFree(POINTER(queue), count, (void **)pointers, in_callback ? free_each : NULL,
		in_callback ? job : NULL, 0, NULL, NULL);
	if (status == CL_SUCCESS)
		status = clFinish(POINTER(queue));
	for (int milliseconds = 0; status == CL_SUCCESS && !job->done && milliseconds < 10000; milliseconds++)
		usleep(1000);
	if (!job->done) // the callback may yet come, so its data stays
		return status == CL_SUCCESS ? CL_INVALID_OPERATION : status;
	free(job);
	return status;
}

// Runtimes fill by the pattern, so a long one is much faster.
static size_t pattern_size(size_t size)
{
	size_t length = 128;
	while (size % length)
		length /= 2;
	return length;
}

#define PATTERN(name, value) const uint8_t name[128] = {[0 ... 127] = value}

cl_int fill_buffer(handle queue, handle buffer, size_t size, uint8_t value)
{
	PATTERN(pattern, value);
	return clEnqueueFillBuffer(POINTER(queue), POINTER(buffer), pattern, pattern_size(size), 0, size, 0, NULL, NULL);
}

cl_int fill_buffer_after(handle queue, handle buffer, size_t size, handle event)
{
	PATTERN(pattern, 1);
	cl_event awaited = POINTER(event);
	return clEnqueueFillBuffer(POINTER(queue), POINTER(buffer), pattern, pattern_size(size), 0, size, 1, &awaited, NULL);
}

struct made map_buffer(handle queue, handle buffer, size_t size)
{
	cl_int status = CL_SUCCESS;
	void *pointer = clEnqueueMapBuffer(POINTER(queue), POINTER(buffer), CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, &status);
	return (struct made){(uintptr_t)pointer, status};
}

cl_int unmap(handle queue, handle buffer, handle pointer)
{
	return clEnqueueUnmapMemObject(POINTER(queue), POINTER(buffer), POINTER(pointer), 0, NULL, NULL);
}

cl_int fill_svm(handle queue, handle pointer, size_t size, uint8_t value)
{
	PATTERN(pattern, value);
	return clEnqueueSVMMemFill(POINTER(queue), POINTER(pointer), pattern, pattern_size(size), size, 0, NULL, NULL);
}

cl_int fill_image(handle queue, handle image, size_t width, size_t height, size_t depth)
{
	const cl_uint colour[4] = {1, 1, 1, 1};
	const size_t origin[3] = {0}, region[3] = {width, height, depth};
	return clEnqueueFillImage(POINTER(queue), POINTER(image), colour, origin, region, 0, NULL, NULL);
}

static void CL_CALLBACK do_nothing(void *arguments)
{
}

cl_int enqueue_native(handle queue, void *arguments, size_t size)
{
	return clEnqueueNativeKernel(POINTER(queue), do_nothing, arguments, size, 0, NULL, NULL, 0, NULL, NULL);
}

bool has_svm(handle device)
{
	cl_device_svm_capabilities kinds = 0;
	return clGetDeviceInfo(POINTER(device), CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, NULL) == CL_SUCCESS && kinds;
}

size_t buffer_size(handle buffer)
{
	size_t size = 0;
	clGetMemObjectInfo(POINTER(buffer), CL_MEM_SIZE, sizeof size, &size, NULL);
	return size;
}

static size_t image_info(handle image, cl_image_info name)
{
	size_t value = 0;
	clGetImageInfo(POINTER(image), name, sizeof value, &value, NULL);
	return value;
}

size_t image_size(handle image)
{
	return image_info(image, CL_IMAGE_ELEMENT_SIZE) * image_info(image, CL_IMAGE_WIDTH) * (image_info(image, CL_IMAGE_HEIGHT) ?: 1) *
	       (image_info(image, CL_IMAGE_DEPTH) ?: 1) * (image_info(image, CL_IMAGE_ARRAY_SIZE) ?: 1);
}

struct watch {
	atomic_bool due;
};

static _Atomic uint64_t destroyed_count, premature_count;

static void CL_CALLBACK count_destruction(cl_mem mem, void *data)
{
	struct watch *watch = data;
	if (!watch->due) { // mark_due may yet come, so the watch stays
		premature_count++;
		return;
	}
	free(watch);
	destroyed_count++;
}

struct watch *watch_destruction(handle mem)
{
	struct watch *watch = calloc(1, sizeof *watch);
	if (watch && clSetMemObjectDestructorCallback(POINTER(mem), count_destruction, watch) != CL_SUCCESS) {
		free(watch);
		return NULL;
	}
	return watch;
}

void mark_due(struct watch *watch)
{
	watch->due = true;
}

uint64_t destroyed(void)
{
	return destroyed_count;
}

uint64_t premature(void)
{
	return premature_count;
}

cl_int device_and_host_timer(handle device, cl_ulong *device_time, cl_ulong *host_time)
{
	return clGetDeviceAndHostTimer(POINTER(device), device_time, host_time);
}

cl_int host_timer(handle device, cl_ulong *host_time)
{
	return clGetHostTimer(POINTER(device), host_time);
}
