// A double of PyTorch's CUDA allocator, which reports to libc10.
#include "c10.h"
#include "pool.h"

static const c10::Device gpu{1, 0}, cpu{0, -1};

static void tell_of_growth(size_t) {}

static void tell_of_block(size_t address, size_t size)
{
	static char host_tensor;
	c10::reportMemoryUsageToProfiler(&host_tensor, 12345, 12345, 0, cpu);
	c10::reportMemoryUsageToProfiler((void *)address, size, in_use, reserved, gpu);
}

static void tell_of_free(size_t address, size_t size) { c10::reportMemoryUsageToProfiler((void *)address, -size, in_use, reserved, gpu); }
static void tell_of_refusal(size_t size) { c10::reportOutOfMemoryToProfiler(size, in_use, reserved, gpu); }
