// A library that takes device memory of its own, outside any framework's allocator.
#include "cuda.h"

int ncclCommInitRank(CUdeviceptr *communicator) { return cuMemAlloc(communicator, 32 << 20) != CUDA_SUCCESS; }
