// An OpenCL vendor that only hands out handles, behind the real loader.
#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch table;
static cl_icd_dispatch *platform = &table, *device = &table;

static void *new_handle(cl_int *status)
{
	cl_icd_dispatch **handle = malloc(sizeof(*handle));

	*handle = &table;
	if (status)
		*status = CL_SUCCESS;
	return handle;
}

static cl_int give(const void *value, size_t size, void *to, size_t *size_to)
{
	if (to)
		memcpy(to, value, size);
	if (size_to)
		*size_to = size;
	return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info name, size_t room, void *to, size_t *size_to)
{
	return give("cl_khr_icd", sizeof("cl_khr_icd"), to, size_to);
}

static cl_int give_one(void *handle, void *to, cl_uint *count)
{
	if (count)
		*count = 1;
	return give(&handle, sizeof(handle), to, NULL);
}

static cl_int platforms(cl_uint room, cl_platform_id *to, cl_uint *count)
{
	return give_one(&platform, to, count);
}

static cl_int devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *count)
{
	return give_one(&device, to, count);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *list,
				 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status)
{
	return new_handle(status);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
	return new_handle(status);
}

static cl_int release(cl_mem buffer)
{
	free(buffer);
	return CL_SUCCESS;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width, size_t height,
			   size_t depth, size_t row_pitch, size_t slice_pitch, void *host, cl_int *status)
{
	*status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
	return NULL;
}

void *clGetExtensionFunctionAddress(const char *name)
{
	table = (cl_icd_dispatch){
		.clGetPlatformInfo = platform_info, .clGetDeviceIDs = devices, .clCreateContext = create_context,
		.clCreateBuffer = create_buffer, .clCreateImage3D = create_image, .clReleaseMemObject = release,
	};
	if (!strcmp(name, "clGetPlatformInfo"))
		return platform_info;
	return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platforms;
}
