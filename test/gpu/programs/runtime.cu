// Uses the runtime, linked statically as nvcc does it, and prints its own book.
#include <cuda_runtime.h>

#include "../../cuda/testdata/book.h"

__global__ void fill(char *bytes) { bytes[threadIdx.x] = 1; }

static char *allocate(size_t size)
{
	char *p;
	MUST(cudaMalloc(&p, size));
	book_add(DEVICE, size);
	fill<<<1, 32>>>(p);
	return p;
}

static void allocate_each_kind_and_reset()
{
	void *p;
	size_t pitch;
	cudaArray_t array;
	cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
	allocate(3 * MiB + 1);
	MUST(cudaMallocPitch(&p, &pitch, 1000, 300));
	book_add(DEVICE, pitch * 300);
	MUST(cudaMallocArray(&array, &format, 100, 50));
	book_add(DEVICE, 100 * 50 * sizeof(float4));
	MUST(cudaMallocManaged(&p, 5 * MiB));
	book_add(MANAGED, 5 * MiB);
	MUST(cudaMallocHost(&p, 7 * MiB));
	book_add(HOST, 7 * MiB);
	MUST(cudaMallocAsync(&p, 11 * MiB, 0));
	book_add(DEVICE, 11 * MiB);
	MUST(cudaFreeAsync(p, 0));
	book_remove(DEVICE, 11 * MiB);

	MUST(cudaDeviceReset());
	book_remove(DEVICE, 3 * MiB + 1);
	book_remove(DEVICE, pitch * 300);
	book_remove(DEVICE, 100 * 50 * sizeof(float4));
	book_remove(MANAGED, 5 * MiB);
	book_remove(HOST, 7 * MiB);
}

// With an argument there is no reset, and so no second reference to the context.
int main(int argc, char **)
{
	if (argc == 1)
		allocate_each_kind_and_reset();
	MUST(cudaFree(allocate(GiB))); // a spike, too short for any polling
	book_remove(DEVICE, GiB);
	allocate(13 * MiB); // guilty of the leak
	MUST(cudaDeviceSynchronize());
	book_print();
}
