// A double of libcuda for one thread, with three devices. It has no memory to give,
// but keeps the rules of who ends with what, and reuses handles at once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda.h"

#define CAPACITY ((size_t)16 << 30)
#define OBJECTS 4096

enum type { UNUSED, CONTEXT, MEMORY, HOST_MEMORY, REGISTRATION, MAPPING, HANDLE };

// An object's address is its handle, or the pointer to its memory.
static struct object {
	enum type type;
	CUcontext context; // that it ends with
	int references;
	CUdeviceptr address; // of a registration or mapping
	size_t size;
	struct object *storage;
} objects[OBJECTS], primaries[3];

static CUcontext stack[8];
static int depth;

static CUcontext current(void) { return depth ? stack[depth - 1] : NULL; }

static CUresult make(void *result, enum type type, CUcontext context, size_t size)
{
	for (struct object *o = objects; o < objects + OBJECTS && size <= CAPACITY; o++)
		if (o->type == UNUSED) {
			*o = (struct object){type, context, 1, .size = size};
			memcpy(result, &o, sizeof o);
			return CUDA_SUCCESS;
		}
	return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult make_in_context(void *result, enum type type, size_t size)
{
	return current() ? make(result, type, current(), size) : CUDA_ERROR_INVALID_CONTEXT;
}

static struct object *find(CUdeviceptr address, enum type type)
{
	for (struct object *o = objects; o < objects + OBJECTS; o++)
		if (o->type == type && (o->address ? o->address : (CUdeviceptr)o) == address)
			return o;
	return NULL;
}

static CUresult release(struct object *o)
{
	if (!o)
		return CUDA_ERROR_INVALID_VALUE;
	if (--o->references == 0)
		o->type = UNUSED;
	return CUDA_SUCCESS;
}

static CUresult clear(CUcontext context)
{
	for (struct object *o = objects; o < objects + OBJECTS; o++)
		if (o->context == context)
			o->type = UNUSED;
	return CUDA_SUCCESS;
}

static CUresult place(enum type type, CUdeviceptr address, size_t size, struct object *storage)
{
	struct object *o = NULL;
	CUresult result = make(&o, type, NULL, size);
	if (result == CUDA_SUCCESS)
		o->address = address, o->storage = storage;
	return result;
}

// The card behind an ordinal, with CUDA_VISIBLE_DEVICES as a list of single digits.
static int card(CUdevice device)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	return visible ? visible[2 * device] - '0' : device;
}

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return !memset(uuid, 0xa0 + card(device), sizeof *uuid); }
CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device)
{
	return snprintf(text, size, "0000:%X:00.0", 0xe0 + card(device)) < 0;
}
CUresult cuDeviceGetName(char *text, int size, CUdevice device) { return snprintf(text, size, "Double %d", card(device)) < 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { return *bytes = CAPACITY, CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	(*context = &primaries[device])->references++;
	return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
	return --primaries[device].references ? CUDA_SUCCESS : clear(&primaries[device]);
}
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return clear(&primaries[device]); }
CUresult cuCtxPushCurrent(CUcontext context) { return stack[depth++] = context, CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { return *context = stack[--depth], CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return depth += !depth, stack[depth - 1] = context, CUDA_SUCCESS; }

CUresult cuCtxCreate(CUcontext *context, void *parameters, unsigned flags, CUdevice device)
{
	CUresult result = make(context, CONTEXT, NULL, 0);
	stack[depth++] = *context;
	return result;
}

CUresult cuCtxDestroy(CUcontext context)
{
	depth -= current() == context;
	clear(context);
	return release(context);
}

CUresult cuMemAlloc(CUdeviceptr *p, size_t size) { return size ? make_in_context(p, MEMORY, size) : CUDA_ERROR_INVALID_VALUE; }
// No driver has this: it stands for whatever a later one adds.
CUresult cuMemAlloc_v9(CUdeviceptr *p, size_t size) { return make_in_context(p, MEMORY, size); }
CUresult cuMemAllocManaged(CUdeviceptr *p, size_t size, unsigned flags) { return make_in_context(p, MEMORY, size); }
CUresult cuMemFree(CUdeviceptr p) { return p ? release(find(p, MEMORY)) : CUDA_SUCCESS; }
CUresult cuMemAllocHost(void **p, size_t size) { return make_in_context(p, HOST_MEMORY, size); }
CUresult cuMemHostAlloc(void **p, size_t size, unsigned flags) { return make_in_context(p, HOST_MEMORY, size); }
CUresult cuMemFreeHost(void *p) { return release(find((CUdeviceptr)p, HOST_MEMORY)); }
CUresult cuMemHostRegister(void *p, size_t size, unsigned flags) { return place(REGISTRATION, (CUdeviceptr)p, size, NULL); }
CUresult cuMemHostUnregister(void *p) { return release(find((CUdeviceptr)p, REGISTRATION)); }
CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr p) { return !find(p, MEMORY) && !find(p, HOST_MEMORY); }

CUresult cuMemAllocPitch(CUdeviceptr *p, size_t *pitch, size_t width, size_t height, unsigned element)
{
	*pitch = (width + 511) / 512 * 512;
	return make_in_context(p, MEMORY, *pitch * height);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) { return make(pool, HANDLE, NULL, 0); }
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) { return make(pool, HANDLE, NULL, 0); }
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return release(pool); }

// Each of these is exported twice.
#define WITH_PER_THREAD_TWIN(name, parameters, result) \
	CUresult name parameters { return result; }    \
	CUresult name##_ptsz parameters { return result; }
WITH_PER_THREAD_TWIN(cuMemAllocAsync, (CUdeviceptr *p, size_t size, CUstream stream), make(p, MEMORY, NULL, size))
WITH_PER_THREAD_TWIN(cuMemAllocFromPoolAsync, (CUdeviceptr *p, size_t size, CUmemoryPool pool, CUstream stream),
	make(p, MEMORY, NULL, size))
WITH_PER_THREAD_TWIN(cuMemFreeAsync, (CUdeviceptr p, CUstream stream), release(find(p, MEMORY)))

CUresult cuMemAddressReserve(CUdeviceptr *p, size_t size, size_t alignment, CUdeviceptr hint, unsigned long long flags)
{
	return *p = 1ull << 40, CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
	unsigned long long flags)
{
	return make(handle, HANDLE, NULL, size);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return release(find(handle, HANDLE)); }

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	struct object *storage = find((CUdeviceptr)address, MAPPING)->storage;
	storage->references++;
	return *handle = (CUmemGenericAllocationHandle)storage, CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct object *storage = find(handle, HANDLE);
	storage->references++;
	return place(MAPPING, address, size, storage);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
	for (CUdeviceptr end = address + size; address < end;) {
		struct object *mapping = find(address, MAPPING);
		if (!mapping || address + mapping->size > end)
			return CUDA_ERROR_INVALID_VALUE;
		address += mapping->size;
		release(mapping->storage);
		release(mapping);
	}
	return CUDA_SUCCESS;
}

CUresult cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) { return make_in_context(array, HANDLE, shape->Width); }
CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) { return make_in_context(array, HANDLE, shape->Width); }
CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
	return make_in_context(array, HANDLE, shape->Width);
}
CUresult cuArrayDestroy(CUarray array) { return release(array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return release(array); }

CUresult cuIpcGetMemHandle(CUipcMemHandle *shared, CUdeviceptr p) { return shared->pointer = p, CUDA_SUCCESS; }
CUresult cuIpcCloseMemHandle(CUdeviceptr p) { return release(find(p, MAPPING)); }

CUresult cuIpcOpenMemHandle(CUdeviceptr *p, CUipcMemHandle shared, unsigned flags)
{
	struct object *open = find(*p = shared.pointer, MAPPING);
	return open ? (open->references++, CUDA_SUCCESS) : place(MAPPING, *p, 0, NULL);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return make_in_context(stream, HANDLE, 0); }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) { return make_in_context(stream, HANDLE, 0); }
CUresult cuStreamDestroy(CUstream stream) { return release(stream); }
CUresult cuStreamSynchronize(CUstream stream) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent *event, unsigned flags) { return make_in_context(event, HANDLE, 0); }
CUresult cuEventDestroy(CUevent event) { return release(event); }
CUresult cuModuleLoadData(CUmodule *module, const void *code) { return make_in_context(module, HANDLE, 0); }
CUresult cuModuleUnload(CUmodule module) { return release(module); }
CUresult cuLibraryUnload(CUlibrary library) { return release(library); }

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, void *jit_options, void **jit_values, unsigned jit_count,
			   void *options, void **values, unsigned count)
{
	return make(library, HANDLE, NULL, 0);
}

CUresult cuStreamBeginCapture(CUstream stream, int mode) { return CUDA_SUCCESS; }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return make(graph, HANDLE, NULL, 0); }
CUresult cuMemsetD8Async(CUdeviceptr p, unsigned char value, size_t size, CUstream stream) { return CUDA_SUCCESS; }
CUresult cuGraphInstantiate(CUgraphExec *runnable, CUgraph graph, unsigned long long flags)
{
	return make_in_context(runnable, HANDLE, 0);
}
CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream) { return runnable ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY; }
CUresult cuGraphDestroy(CUgraph graph) { return release(graph); }
