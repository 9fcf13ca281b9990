// Calls each family of the driver's allocators and prints its own book. It runs on
// the double and on NVIDIA's driver. After a context has ended, the driver itself is
// asked which pointers are left.
#include <cuda.h>
#include <string.h>

#include "book.h"

static struct pointer {
	CUdeviceptr address;
	enum account account;
	size_t size;
} pointers[64];
static int pointer_count;

static void made(CUdeviceptr address, enum account account, size_t size)
{
	pointers[pointer_count++] = (struct pointer){address, account, size};
	book_add(account, size);
}

static void forget_freed(void)
{
	for (int i = pointer_count - 1; i >= 0; i--) {
		unsigned type;
		if (cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointers[i].address) == CUDA_SUCCESS)
			continue;
		book_remove(pointers[i].account, pointers[i].size);
		pointers[i] = pointers[--pointer_count];
	}
}

static void freed(CUdeviceptr address)
{
	for (int i = 0; i < pointer_count; i++)
		if (pointers[i].address == address) {
			book_remove(pointers[i].account, pointers[i].size);
			pointers[i] = pointers[--pointer_count];
			return;
		}
	abort();
}

static CUdeviceptr plain(size_t size)
{
	CUdeviceptr p;
	MUST(cuMemAlloc(&p, size));
	made(p, DEVICE, size);
	return p;
}

static void release(CUdeviceptr p)
{
	MUST(cuMemFree(p));
	freed(p);
}

static void linear_memory(void)
{
	CUdeviceptr p = plain(3 * MiB + 1);
	EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(p + 256));
	release(p);
	MUST(cuMemFree(0));
	EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemAlloc(&p, 0));
	EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&p, 4096 * GiB));

	size_t pitch;
	MUST(cuMemAllocPitch(&p, &pitch, 1000, 300, 4));
	EXPECT(1, pitch > 1000);
	made(p, DEVICE, pitch * 300);
	release(p);
	MUST(cuMemAllocManaged(&p, 5 * MiB + 3, CU_MEM_ATTACH_GLOBAL));
	made(p, MANAGED, 5 * MiB + 3);
	release(p);
}

static void host_memory(void)
{
	void *first, *second, *own = aligned_alloc(4096, MiB);
	MUST(cuMemAllocHost(&first, 70001));
	made((CUdeviceptr)first, HOST, 70001);
	MUST(cuMemHostAlloc(&second, 90001, 0));
	made((CUdeviceptr)second, HOST, 90001);
	MUST(cuMemFreeHost(first));
	freed((CUdeviceptr)first);

	memset(own, 1, MiB);
	MUST(cuMemHostRegister(own, MiB, 0));
	book_add(HOST, MiB);
	// A wrong way to free a live allocation leaves it alive.
	EXPECT(1, cuMemHostUnregister(second) != CUDA_SUCCESS);
	EXPECT(1, cuMemFreeHost(own) != CUDA_SUCCESS);
	MUST(cuMemHostUnregister(own));
	book_remove(HOST, MiB);
	free(own);
}

static CUdeviceptr from_pool(CUmemoryPool pool, CUstream stream, enum account account, size_t size)
{
	CUdeviceptr p;
	MUST(cuMemAllocFromPoolAsync(&p, size, pool, stream));
	made(p, account, size);
	return p;
}

static void stream_ordered(void)
{
	CUstream stream;
	CUdeviceptr p;
	MUST(cuStreamCreate(&stream, 0));
	MUST(cuMemAllocAsync(&p, 7 * MiB + 5, stream));
	made(p, DEVICE, 7 * MiB + 5);
	MUST(cuMemFreeAsync(p, stream));
	freed(p);

	CUmemoryPool usual, device, host;
	CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
	MUST(cuDeviceGetDefaultMemPool(&usual, 0));
	MUST(cuMemPoolCreate(&device, &properties));
	properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
	MUST(cuMemPoolCreate(&host, &properties));
	CUdeviceptr all[] = {from_pool(usual, stream, DEVICE, 1234), from_pool(device, stream, DEVICE, 9 * MiB),
			     from_pool(host, stream, HOST, 3 * MiB)};
	MUST(cuStreamSynchronize(stream));
	MUST(cuMemPoolDestroy(device));
	for (int i = 0; i < 3; i++)
		release(all[i]);
	MUST(cuMemPoolDestroy(host));
	MUST(cuStreamDestroy(stream));
}

static CUmemGenericAllocationHandle storage(CUmemLocationType location, size_t size)
{
	CUmemGenericAllocationHandle handle;
	CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {location}};
	MUST(cuMemCreate(&handle, size, &properties, 0));
	book_add(location == CU_MEM_LOCATION_TYPE_DEVICE ? DEVICE : HOST, size);
	return handle;
}

static void virtual_memory(void)
{
	const size_t size = 32 * MiB;
	CUdeviceptr base;
	MUST(cuMemAddressReserve(&base, 4 * size, 0, 0, 0));
	for (int i = 0; i < 4; i++) {
		CUmemGenericAllocationHandle handle = storage(CU_MEM_LOCATION_TYPE_DEVICE, size);
		MUST(cuMemMap(base + i * size, size, 0, handle, 0));
		MUST(cuMemRelease(handle));
	}
	CUmemGenericAllocationHandle retained;
	MUST(cuMemRetainAllocationHandle(&retained, (void *)base));
	EXPECT(1, cuMemUnmap(base + 3 * size, size / 2) != CUDA_SUCCESS);
	// One call drops three mappings, and frees the two that nothing else holds.
	MUST(cuMemUnmap(base, 3 * size));
	book_remove(DEVICE, size);
	book_remove(DEVICE, size);
	release(plain(100 * MiB)); // the peak now tells whether the other two are alive
	MUST(cuMemRelease(retained));
	book_remove(DEVICE, size);

	MUST(cuMemRelease(storage(CU_MEM_LOCATION_TYPE_HOST_NUMA, 2 * MiB)));
	book_remove(HOST, 2 * MiB);
}

static void arrays(void)
{
	CUarray flat, cube;
	CUmipmappedArray levels;
	MUST(cuArrayCreate(&flat, &(CUDA_ARRAY_DESCRIPTOR){640, 480, CU_AD_FORMAT_HALF, 4}));
	book_add(DEVICE, 640 * 480 * 2 * 4);
	MUST(cuArray3DCreate(&cube, &(CUDA_ARRAY3D_DESCRIPTOR){30, 20, 10, CU_AD_FORMAT_FLOAT, 2, 0}));
	book_add(DEVICE, 30 * 20 * 10 * 4 * 2);
	const size_t mipmap_bytes = (64 * 16 + 32 * 8 + 16 * 4) * 5;
	MUST(cuMipmappedArrayCreate(&levels,
		&(CUDA_ARRAY3D_DESCRIPTOR){64, 16, 5, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_LAYERED}, 3));
	book_add(DEVICE, mipmap_bytes);
	MUST(cuArrayDestroy(flat));
	book_remove(DEVICE, 640 * 480 * 2 * 4);
	MUST(cuArrayDestroy(cube));
	book_remove(DEVICE, 30 * 20 * 10 * 4 * 2);
	MUST(cuMipmappedArrayDestroy(levels));
	book_remove(DEVICE, mipmap_bytes);
}

// Leaves one allocation of each sort to the end of the current context.
static void litter(size_t size)
{
	CUdeviceptr p;
	void *host;
	plain(size);
	MUST(cuMemAllocManaged(&p, size + 1, CU_MEM_ATTACH_GLOBAL));
	made(p, MANAGED, size + 1);
	MUST(cuMemAllocHost(&host, size + 2));
	made((CUdeviceptr)host, HOST, size + 2);
	MUST(cuMemAllocAsync(&p, size + 3, NULL));
	made(p, DEVICE, size + 3);
	MUST(cuStreamSynchronize(NULL));
}

static void use_primary(void)
{
	CUcontext primary;
	MUST(cuDevicePrimaryCtxRetain(&primary, 0));
	MUST(cuCtxSetCurrent(primary));
}

static void context_ends(void)
{
	CUcontext own, popped;
	MUST(cuCtxCreate(&own, NULL, 0, 0));
	litter(11 * MiB);
	MUST(cuCtxPopCurrent(&popped));
	plain(13 * MiB);
	MUST(cuCtxPushCurrent(own));
	plain(17 * MiB);
	MUST(cuCtxDestroy(own));
	forget_freed();

	litter(19 * MiB);
	MUST(cuDevicePrimaryCtxReset(0));
	use_primary();
	forget_freed();

	litter(23 * MiB);
	MUST(cuDevicePrimaryCtxRelease(0));
	forget_freed();
	release(plain(MiB));
	MUST(cuDevicePrimaryCtxRelease(0));
	use_primary();
	forget_freed();
}

// Leaves one event and one stream, of three each.
static void handles(void)
{
	for (int i = 0; i < 3; i++) {
		CUevent event;
		CUstream stream;
		MUST(cuEventCreate(&event, 0));
		MUST(cuStreamCreateWithPriority(&stream, 0, 0));
		if (i > 0) {
			MUST(cuEventDestroy(event));
			MUST(cuStreamDestroy(stream));
		}
	}
	const char *code = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n";
	CUmodule module;
	CUlibrary library;
	MUST(cuModuleLoadData(&module, code));
	MUST(cuLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0));
	MUST(cuModuleUnload(module));
	MUST(cuLibraryUnload(library));
}

int main(void)
{
	MUST(cuInit(0));
	use_primary();
	linear_memory();
	host_memory();
	stream_ordered();
	arrays();
	context_ends();
	virtual_memory();
	handles();
	plain(29 * MiB);
	book_print();
}
