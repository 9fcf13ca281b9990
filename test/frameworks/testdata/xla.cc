// A double of JAX's plugin, whose allocator is named in .symtab alone.
#include <string>
#include <string_view>

#include "pool.h"

namespace tsl
{
struct __attribute__((visibility("hidden"))) BFCAllocator {
	explicit BFCAllocator(const char *name) : name(name) {}
	void AddTraceMe(std::string_view step, const void *chunk, long asked, long size);
	void DumpMemoryLog(size_t size);

	char bins[0x3d8] = {};
	std::string name;
	volatile long rest[64] = {};
};

KEPT void BFCAllocator::AddTraceMe(std::string_view, const void *, long, long size) { rest[0] = size; }
KEPT void BFCAllocator::DumpMemoryLog(size_t size) { rest[1] = size; }
}

static tsl::BFCAllocator gpu("GPU_0_bfc"), host("gpu_host_bfc");

static void tell_of_growth(size_t) {}

static void tell_of_block(size_t address, size_t size)
{
	host.AddTraceMe("MemoryAllocation", (void *)(address >> 1), 1, 256);
	gpu.AddTraceMe("MemoryAllocation", (void *)address, size - 1, size);
}

static void tell_of_free(size_t address, size_t size) { gpu.AddTraceMe("MemoryDeallocation", (void *)address, size - 1, size); }

static void tell_of_refusal(size_t size)
{
	host.DumpMemoryLog(1);
	gpu.DumpMemoryLog(size);
}

extern "C" void GetPjrtApi(void) {}
