// Makes one group of calls, named by its argument, on the stub ICD.
#include "stub.h"
#include <string.h>

#define STATUS(handle) (((struct object *)(handle))->status)

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int status;

static const cl_image_format rgba8 = {CL_RGBA, CL_UNORM_INT8};
static const cl_image_desc ten_by_ten = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 10, .image_height = 10};

static void import_all(void)
{
	clCreateFromGLBuffer(context, 0, 1, &status);
	clCreateFromGLRenderbuffer(context, 0, 1, &status);
	clCreateFromGLTexture(context, 0, 0, 0, 1, &status);
	clCreateFromGLTexture2D(context, 0, 0, 0, 1, &status);
	clCreateFromGLTexture3D(context, 0, 0, 0, 1, &status);
	clCreateFromEGLImageKHR(context, NULL, NULL, 0, NULL, &status);
}

static void imports(void)
{
	import_all();
	cl_mem shared = clCreateFromGLBuffer(context, 0, 2, NULL);
	clRetainMemObject(shared), clReleaseMemObject(shared), clReleaseMemObject(shared);

	cl_mem_properties dma_buf[] = {0x2067, 5, 0}, after_devices[] = {0x2051, (cl_ulong)device, 0, 0x2060, 5, 0};
	cl_mem_properties only_a_value[] = {0x4213, 0x2060, 0};
	clCreateBufferWithProperties(context, dma_buf, 0, 1000, NULL, NULL);
	clCreateImageWithProperties(context, after_devices, 0, &rgba8, &ten_by_ten, NULL, NULL);
	clCreateBufferWithProperties(context, only_a_value, 0, 30, NULL, NULL);
	clCreateBufferWithProperties(context, NULL, 0, 7, NULL, NULL);
}

static void pipes(void)
{
	clReleaseMemObject(clCreatePipe(context, 0, 1 << 20, 1 << 13, NULL, NULL)); // more than 32 bits
	clCreatePipe(context, 0, 12, 100, NULL, &status);
}

static void mipmaps(void)
{
	// The dimensions that a 2D array does not use may hold anything.
	cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D_ARRAY, 8, 4, -1, 5, .num_mip_levels = 4};
	clCreateImage(context, 0, &rgba8, &desc, NULL, NULL);
}

static void video(void)
{
	clCreateImage(context, 0, &(cl_image_format){CL_NV12_INTEL, CL_UNORM_INT8}, &ten_by_ten, NULL, NULL);
}

static void nulls(void)
{
	clCreateImage(context, 0, NULL, &ten_by_ten, NULL, &status);
	clCreateImage(context, 0, &rgba8, NULL, NULL, &status);
	clCreateImage(context, 0, NULL, NULL, NULL, NULL);
	clCreateBuffer(NULL, 0, 64, NULL, &status);
	clCreateSubBuffer(NULL, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL, &status);
	clRetainMemObject(NULL), clReleaseMemObject(NULL), clSVMFree(context, NULL);
	clEnqueueSVMFree(queue, 0, NULL, NULL, NULL, 0, NULL, NULL);
}

static void failed_releases(void)
{
	cl_mem parent = clCreateBuffer(context, 0, 1024, NULL, NULL);
	cl_mem view = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 16}, NULL);
	clReleaseMemObject(parent);
	STATUS(view) = CL_OUT_OF_RESOURCES;
	clReleaseMemObject(view); // it would have freed the parent

	cl_mem freed = clCreateBuffer(context, 0, 200, NULL, NULL);
	STATUS(freed) = CL_OUT_OF_RESOURCES;
	clRetainMemObject(freed), clReleaseMemObject(freed), clRetainMemObject(freed);
	STATUS(freed) = CL_SUCCESS;
	clReleaseMemObject(freed);

	void *blocks[] = {clSVMAlloc(context, 0, 10, 0), NULL, clSVMAlloc(context, 0, 20, 0)};
	STATUS(queue) = CL_INVALID_VALUE;
	clEnqueueSVMFree(queue, 3, blocks, NULL, NULL, 0, NULL, NULL);
	clReleaseMemObject(sibling(context)); // as if older than the trace
}

// new_event stands for the runtime's writing of an event.
static cl_event *new_event(void)
{
	static cl_event event;
	event = sibling(context);
	return &event;
}

static void enqueue_all(void)
{
#define WAIT 0, NULL, new_event()
	clEnqueueReadBuffer(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueWriteBuffer(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueCopyBuffer(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueFillBuffer(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueReadBufferRect(queue, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueWriteBufferRect(queue, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueCopyBufferRect(queue, 0, 0, 0, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueReadImage(queue, 0, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueWriteImage(queue, 0, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueCopyImage(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueFillImage(queue, 0, 0, 0, 0, WAIT);
	clEnqueueCopyImageToBuffer(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueCopyBufferToImage(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueMapBuffer(queue, 0, 0, 0, 0, 0, WAIT, &status);
	clEnqueueMapImage(queue, 0, 0, 0, 0, 0, 0, 0, WAIT, &status);
	clEnqueueUnmapMemObject(queue, 0, 0, WAIT);
	clEnqueueMigrateMemObjects(queue, 0, 0, 0, WAIT);
	clEnqueueNDRangeKernel(queue, 0, 0, 0, 0, 0, WAIT);
	clEnqueueTask(queue, 0, WAIT);
	clEnqueueNativeKernel(queue, 0, 0, 0, 0, 0, 0, WAIT);
	clEnqueueMarker(queue, new_event());
	clEnqueueMarkerWithWaitList(queue, WAIT);
	clEnqueueBarrierWithWaitList(queue, WAIT);
	clEnqueueSVMFree(queue, 0, 0, 0, 0, WAIT);
	clEnqueueSVMMemcpy(queue, 0, 0, 0, 0, WAIT);
	clEnqueueSVMMemFill(queue, 0, 0, 0, 0, WAIT);
	clEnqueueSVMMap(queue, 0, 0, 0, 0, WAIT);
	clEnqueueSVMUnmap(queue, 0, WAIT);
	clEnqueueSVMMigrateMem(queue, 0, 0, 0, 0, WAIT);
	clEnqueueAcquireGLObjects(queue, 0, 0, WAIT);
	clEnqueueReleaseGLObjects(queue, 0, 0, WAIT);
	clEnqueueAcquireEGLObjectsKHR(queue, 0, 0, WAIT);
	clEnqueueReleaseEGLObjectsKHR(queue, 0, 0, WAIT);
}

static void enqueues(void)
{
	enqueue_all();
	clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL);
	STATUS(queue) = status = CL_INVALID_VALUE; // no lack of memory, so no failure of note
	enqueue_all();
}

static void only_svm_free_event(void)
{
	clEnqueueSVMFree(queue, 0, 0, 0, 0, WAIT);
}

static void full_device(void)
{
	clCreateBuffer(context, 0, 4096, NULL, NULL);
	STATUS(queue) = status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
	enqueue_all();
}

static void create_handles(cl_program program, cl_kernel kernel)
{
	clCreateCommandQueue(context, device, 0, &status);
	clCreateCommandQueueWithProperties(context, device, NULL, &status);
	clCreateProgramWithSource(context, 0, NULL, NULL, &status);
	clCreateProgramWithBinary(context, 0, NULL, NULL, NULL, NULL, &status);
	clCreateProgramWithBuiltInKernels(context, 0, NULL, NULL, &status);
	clCreateProgramWithIL(context, NULL, 0, &status);
	clLinkProgram(context, 0, NULL, NULL, 0, NULL, NULL, NULL, &status);
	clCreateKernel(program, "", &status);
	clCloneKernel(kernel, &status);
	clCreateSampler(context, 0, 0, 0, &status);
	clCreateSamplerWithProperties(context, NULL, &status);
	clCreateUserEvent(context, &status);
	clCreateEventFromGLsyncKHR(context, NULL, &status);
	clCreateEventFromEGLSyncKHR(context, NULL, NULL, &status);
}

static void handles(void)
{
	create_handles(sibling(context), sibling(context));
}

static void refusals(void)
{
	STATUS(context) = status = CL_OUT_OF_HOST_MEMORY;
	create_handles((void *)context, (void *)context);
	import_all();
	clCreateBuffer(context, 0, 1, NULL, &status);
	clCreateBufferWithProperties(context, NULL, 0, 2, NULL, &status);
	clCreateSubBuffer((void *)context, 0, 0, NULL, &status);
	clCreateImage(context, 0, &rgba8, &ten_by_ten, NULL, &status);
	clCreateImageWithProperties(context, NULL, 0, &rgba8, &ten_by_ten, NULL, &status);
	clCreateImage2D(context, 0, &rgba8, 2, 3, 0, NULL, &status);
	clCreateImage3D(context, 0, &rgba8, 2, 3, 4, 0, 0, NULL, &status);
	clCreatePipe(context, 0, 5, 6, NULL, &status);
}

static void many_svm_blocks(void)
{
	void *blocks[513];
	for (int i = 0; i < 513; i++)
		blocks[i] = clSVMAlloc(context, 0, 8, 0);
	clEnqueueSVMFree(queue, 513, blocks, NULL, NULL, 0, NULL, NULL);
}

static void unused_extensions(void)
{
	clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
	clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL"); // the stub lacks it
}

static void vendor_allocator(void)
{
	((void *(*)(cl_context))clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV"))(context);
}

static void failed_waits(void)
{
	cl_event event = sibling(context);
	STATUS(queue) = STATUS(event) = CL_MEM_OBJECT_ALLOCATION_FAILURE;
	clFlush(queue), clFinish(queue), clWaitForEvents(1, &event);
}

static void buffer(void)
{
	clCreateBuffer(context, 0, 4096, NULL, NULL);
}

static void named_buffer(void)
{
	char answer[64];
	clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof answer, answer, NULL);
	clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof answer, answer, NULL);
	clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof answer, answer, NULL);
	buffer();
}

int main(int argc, char **argv)
{
	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 1;
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueue(context, device, 0, NULL);
#define GROUP(name) if (!strcmp(argv[1], #name)) return name(), 0
	GROUP(imports); GROUP(pipes); GROUP(mipmaps); GROUP(video); GROUP(nulls); GROUP(failed_releases);
	GROUP(enqueues); GROUP(only_svm_free_event); GROUP(full_device); GROUP(handles); GROUP(refusals); GROUP(many_svm_blocks);
	GROUP(unused_extensions); GROUP(vendor_allocator); GROUP(failed_waits); GROUP(buffer); GROUP(named_buffer);
	return 2;
}
