// The OpenCL calls that go-opencl lacks. Handles are plain numbers here, since
// Go must never take them for pointers of its own.
#pragma once

#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>
#include <stdbool.h>
#include <stdint.h>

// Names as plain as these must not stand in for a runtime's own.
#pragma GCC visibility push(hidden)

typedef uint64_t handle;

struct made {
	handle object;
	cl_int status;
};

enum counted { MEM, CONTEXT, QUEUE, PROGRAM, KERNEL, SAMPLER, EVENT };
cl_int retain(enum counted type, handle object);
cl_int release(enum counted type, handle object);

// entry says which of several functions makes an object.
enum entry { USUAL, WITH_PROPERTIES, LEGACY, WITHOUT_STATUS };
bool loader_has_properties(void);
struct made create_buffer(enum entry entry, handle context, cl_mem_flags flags, size_t size, handle host);
struct made create_sub_buffer(handle parent, size_t origin, size_t size);
struct made create_image(enum entry entry, handle context, cl_image_format format, cl_image_desc desc, handle viewed);
struct made create_sampler(handle context);

handle svm_alloc(handle context, size_t size);
void svm_free(handle context, handle pointer);
// It returns once the pointers are free.
cl_int svm_free_queued(handle queue, handle context, cl_uint count, handle *pointers, bool in_callback);

// These make no event, as go-opencl's enqueues always do.
cl_int fill_buffer(handle queue, handle buffer, size_t size, uint8_t value);
cl_int fill_image(handle queue, handle image, size_t width, size_t height, size_t depth);
cl_int fill_svm(handle queue, handle pointer, size_t size, uint8_t value);
cl_int fill_buffer_after(handle queue, handle buffer, size_t size, handle event);
// It waits for the mapping, and its object is the pointer.
struct made map_buffer(handle queue, handle buffer, size_t size);
cl_int unmap(handle queue, handle buffer, handle pointer);
// It runs a function that does nothing, for which the runtime copies the arguments.
cl_int enqueue_native(handle queue, void *arguments, size_t size);

bool has_svm(handle device);
// What the runtime says of an object's size, or 0. An image's is that of its
// elements, since its CL_MEM_SIZE may include padding.
size_t buffer_size(handle buffer);
size_t image_size(handle image);

// A watch counts its object's destructor callback as destroyed if mark_due came
// first, and else as premature.
struct watch;
struct watch *watch_destruction(handle mem);
void mark_due(struct watch *watch);
uint64_t destroyed(void);
uint64_t premature(void);

cl_int device_and_host_timer(handle device, cl_ulong *device_time, cl_ulong *host_time);
cl_int host_timer(handle device, cl_ulong *host_time);

#pragma GCC visibility pop
