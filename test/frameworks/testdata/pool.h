// A caching allocator that keeps its own figures, for the doubles of the frameworks.
// Each double defines how its framework tells of growth, a block, a free and a refusal.
#include <algorithm>
#include <cstddef>
#include <map>

extern "C" {
int cuDeviceGetPCIBusId(char *, int, int);
int cuDeviceTotalMem_v2(size_t *, int);
int cuDevicePrimaryCtxRetain(void **, int);
int cuCtxSetCurrent(void *);
int cuMemAlloc_v2(size_t *, size_t);
int cuMemFree_v2(size_t);
}

static void tell_of_growth(size_t size);
static void tell_of_block(size_t address, size_t size);
static void tell_of_free(size_t address, size_t size);
static void tell_of_refusal(size_t size);

static const size_t smallest_segment = 20 << 20, granule = 512;
static std::map<size_t, size_t> segments, blocks; // sizes by address
static size_t in_use, peak, reserved, limit = -1;

static size_t find_room(size_t size)
{
	for (auto [start, length] : segments) {
		size_t at = start;
		for (auto block = blocks.lower_bound(start); block != blocks.end() && block->first < at + size; block++)
			at = block->first + block->second;
		if (at + size <= start + length)
			return at;
	}
	size_t start, length = std::max(size, smallest_segment);
	tell_of_growth(length);
	if (reserved + length > limit || cuMemAlloc_v2(&start, length))
		return 0;
	reserved += segments[start] = length;
	return start;
}

extern "C" {
void pool_open(void)
{
	char text[32];
	size_t capacity;
	void *context;
	cuDeviceGetPCIBusId(text, sizeof text, 0);
	cuDeviceTotalMem_v2(&capacity, 0);
	cuDevicePrimaryCtxRetain(&context, 0);
	cuCtxSetCurrent(context);
}

size_t pool_allocate(size_t size)
{
	size = (size + granule - 1) / granule * granule;
	size_t address = find_room(size);
	if (!address)
		return tell_of_refusal(size), 0;
	peak = std::max(peak, in_use += blocks[address] = size);
	tell_of_block(address, size);
	return address;
}

void pool_free(size_t address)
{
	size_t size = blocks.extract(address).mapped();
	in_use -= size;
	tell_of_free(address, size);
}

void pool_trim(void)
{
	for (auto [start, length] : std::map(segments))
		if (blocks.lower_bound(start) == blocks.lower_bound(start + length)) {
			cuMemFree_v2(start);
			reserved -= length;
			segments.erase(start);
		}
}

void pool_set_limit(size_t bytes) { limit = bytes; }
size_t pool_in_use(void) { return in_use; }
size_t pool_peak(void) { return peak; }
size_t pool_reserved(void) { return reserved; }
}

// Keeps a function that does nothing, and its calls, as the real one's work would.
#define KEPT __attribute__((noipa))
