// What PyTorch's allocators call in libc10. TOTAL is long in 1.13, and size_t since.
#include <cstddef>

namespace c10
{
struct Device {
	signed char type, index;
};
void reportMemoryUsageToProfiler(void *address, long size, TOTAL in_use, TOTAL reserved, Device);
void reportOutOfMemoryToProfiler(long size, TOTAL in_use, TOTAL reserved, Device);
}
