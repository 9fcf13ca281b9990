// An OpenCL runtime that does nothing, for calls that PoCL lacks or dies of.
#include "stub.h"
#include <string.h>

static cl_icd_dispatch dispatch = {.clUnloadCompiler = (void *)1}; // not all zeros, so that it lies in the file
static struct object platform = {&dispatch}, device = {&dispatch};

static cl_int give_status(struct object *first)
{
	return first->status;
}

static cl_int wait_for(cl_uint count, struct object **events)
{
	return events[0]->status;
}

static void *create(struct object *first)
{
	return first->status ? NULL : sibling(first);
}

static void *create_context(void)
{
	return sibling(&platform);
}

static void *create_image(struct object *context, cl_mem_flags flags, void *format, void *desc, void *host, cl_int *status)
{
	if (format && desc)
		return create(context);
	if (status)
		*status = format ? CL_INVALID_IMAGE_DESCRIPTOR : CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
	return NULL;
}

static cl_int answer(const void *data, size_t size, void *value, size_t *size_out)
{
	if (value)
		memcpy(value, data, size);
	if (size_out)
		*size_out = size;
	return CL_SUCCESS;
}

static cl_int platform_info(void *platform, cl_platform_info name, size_t room, void *value, size_t *size)
{
	const char *text = name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : name == CL_PLATFORM_VERSION ? "OpenCL 3.0 stub" : "stub";
	return answer(text, strlen(text) + 1, value, size);
}

static cl_int device_info(void *device, cl_device_info name, size_t room, void *value, size_t *size)
{
	switch (name) {
	case CL_DEVICE_NAME:
		return answer("Stub GPU", 9, value, size);
	case CL_DEVICE_GLOBAL_MEM_SIZE:
		return answer(&(cl_ulong){6ul << 30}, 8, value, size);
	case CL_DEVICE_PCI_BUS_INFO_KHR:
		return answer(&(cl_device_pci_bus_info_khr){.pci_domain = 0x7e57, .pci_bus = 0x3a, .pci_device = 1, .pci_function = 2},
			16, value, size);
	}
	return CL_INVALID_VALUE;
}

static cl_int list_one(void *object, void **list, cl_uint *count)
{
	if (list)
		*list = object;
	if (count)
		*count = 1;
	return CL_SUCCESS;
}

static cl_int device_ids(void *platform, cl_device_type type, cl_uint room, void **list, cl_uint *count)
{
	return list_one(&device, list, count);
}

static cl_int platform_ids(cl_uint room, void **list, cl_uint *count)
{
	return list_one(&platform, list, count);
}

static void *create_nv(struct object *context)
{
	return sibling(context);
}

static void *extension(void *platform, const char *name)
{
	return strcmp(name, "clCreateBufferNV") ? NULL : create_nv;
}

void *clGetExtensionFunctionAddress(const char *name)
{
	if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
		return platform_ids;
	return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}

__attribute__((constructor)) static void fill_dispatch(void)
{
	for (size_t i = 0; i < sizeof dispatch / sizeof(void *); i++)
		((void **)&dispatch)[i] = give_status;
#define SET(name, function) dispatch.name = (void *)function
#define CREATES(name) SET(clCreate##name, create)
	SET(clGetPlatformInfo, platform_info), SET(clGetDeviceInfo, device_info), SET(clGetDeviceIDs, device_ids);
	SET(clGetExtensionFunctionAddressForPlatform, extension), SET(clCreateContext, create_context), SET(clCreateImage, create_image);
	SET(clLinkProgram, create), SET(clCloneKernel, create), SET(clSVMAlloc, create);
	SET(clEnqueueMapBuffer, create), SET(clEnqueueMapImage, create);
	SET(clWaitForEvents, wait_for);
	CREATES(Buffer), CREATES(BufferWithProperties), CREATES(SubBuffer), CREATES(Pipe);
	CREATES(Image2D), CREATES(Image3D), CREATES(ImageWithProperties);
	CREATES(FromGLBuffer), CREATES(FromGLRenderbuffer), CREATES(FromGLTexture), CREATES(FromGLTexture2D), CREATES(FromGLTexture3D);
	CREATES(FromEGLImageKHR), CREATES(EventFromGLsyncKHR), CREATES(EventFromEGLSyncKHR), CREATES(UserEvent);
	CREATES(CommandQueue), CREATES(CommandQueueWithProperties), CREATES(Sampler), CREATES(SamplerWithProperties), CREATES(Kernel);
	CREATES(ProgramWithSource), CREATES(ProgramWithBinary), CREATES(ProgramWithBuiltInKernels), CREATES(ProgramWithIL);
}
