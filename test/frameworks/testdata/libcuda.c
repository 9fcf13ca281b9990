// A double of libcuda with one card of 1 GiB, whose pointers are ranges that do not overlap.
#include <stdio.h>

#define CAPACITY (1ul << 30)
#define BASE 0x7000000000ul
#define SLOTS 1024

static size_t sizes[SLOTS], used;
static int context;

int cuDeviceGetPCIBusId(char *text, int size, int device) { return snprintf(text, size, "0000:E0:00.0") < 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = CAPACITY, 0; }
int cuDevicePrimaryCtxRetain(void **handle, int device) { return *handle = &context, 0; }
int cuCtxSetCurrent(void *handle) { return handle != &context; }

int cuMemAlloc_v2(size_t *pointer, size_t size)
{
	for (size_t slot = 0; slot < SLOTS && size <= CAPACITY - used; slot++)
		if (!sizes[slot]) {
			used += sizes[slot] = size;
			*pointer = BASE + slot * CAPACITY;
			return 0;
		}
	return 2; // CUDA_ERROR_OUT_OF_MEMORY
}

int cuMemFree_v2(size_t pointer)
{
	size_t *size = &sizes[(pointer - BASE) / CAPACITY];
	used -= *size;
	*size = 0;
	return 0;
}
