// Calls that the double lacks: green contexts, and virtual memory that is shared by
// descriptor. Prints its own book.
#include <cuda.h>

#include "../../cuda/testdata/book.h"

static void use_primary(void)
{
	CUcontext primary;
	MUST(cuDevicePrimaryCtxRetain(&primary, 0));
	MUST(cuCtxSetCurrent(primary));
}

// The driver says whether the memory outlives the green context.
static void allocate_in_green_context(size_t size)
{
	CUdevResource all, share;
	CUdevResourceDesc description;
	CUgreenCtx green;
	CUcontext context;
	CUdeviceptr p;
	unsigned groups = 1, type;
	MUST(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
	MUST(cuDevSmResourceSplitByCount(&share, &groups, &all, NULL, 0, 8));
	MUST(cuDevResourceGenerateDesc(&description, &share, 1));
	MUST(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	MUST(cuCtxFromGreenCtx(&context, green));
	MUST(cuCtxSetCurrent(context));
	MUST(cuMemAlloc(&p, size));
	book_add(DEVICE, size);
	MUST(cuCtxSetCurrent(NULL));
	MUST(cuGreenCtxDestroy(green));
	use_primary();
	if (cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, p) != CUDA_SUCCESS)
		book_remove(DEVICE, size);
}

static void map_through_descriptor(size_t size)
{
	const CUmemAllocationHandleType descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
	CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, descriptor, {CU_MEM_LOCATION_TYPE_DEVICE}};
	CUmemGenericAllocationHandle own, imported;
	CUdeviceptr address;
	int fd;
	MUST(cuMemCreate(&own, size, &properties, 0));
	book_add(DEVICE, size);
	MUST(cuMemExportToShareableHandle(&fd, own, descriptor, 0));
	MUST(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, descriptor));
	MUST(cuMemAddressReserve(&address, size, 0, 0, 0));
	MUST(cuMemMap(address, size, 0, imported, 0));
}

int main(void)
{
	MUST(cuInit(0));
	allocate_in_green_context(8 * MiB); // as the primary context's only user
	allocate_in_green_context(16 * MiB);
	map_through_descriptor(32 * MiB);
	book_print();
}
