// Stands in for AMD's kernel driver, so that the real ROCr and HIP run on one CPU
// and two gfx906 GPUs. No kernel or copy executes.
#include <hsakmt.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NODES 3 // the CPU is node 0
#define CAPACITY ((HSAuint64)4 << 30)
#define OK HSAKMT_STATUS_SUCCESS

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo *version) { return *version = (HsaVersionInfo){1, 11}, OK; }
HSAKMT_STATUS hsaKmtGetXNACKMode(HSAint32 *enabled) { return *enabled = 0, OK; }
HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties *system) { return *system = (HsaSystemProperties){NODES}, OK; }

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 node, HsaNodeProperties *properties)
{
	if (node == 0)
		return *properties = (HsaNodeProperties){.NumCPUCores = 2, .NumMemoryBanks = 1, .NumCaches = 1}, OK;
	*properties = (HsaNodeProperties){
		.NumFComputeCores = 16, .NumSIMDPerCU = 4, .NumMemoryBanks = 2, .NumCaches = 1,
		.WaveFrontSize = 64, .MaxWavesPerSIMD = 10, .MaxSlotsScratchCU = 32,
		.NumShaderBanks = 1, .NumArrays = 1, .NumCUPerArray = 4,
		.EngineId.ui32 = {.Major = 9, .Stepping = 6}, .Capability.ui32.DoorbellType = 2,
		.VendorId = 0x1002, .DeviceId = 0x66af, .Domain = 7, .LocationId = (0xc0 + node) << 8,
		.MarketingName = u"Simulated GPU",
	};
	return OK;
}

HSAKMT_STATUS hsaKmtGetNodeMemoryProperties(HSAuint32 node, HSAuint32 count, HsaMemoryProperties *banks)
{
	banks[0] = (HsaMemoryProperties){node ? HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC : HSA_HEAPTYPE_SYSTEM, {CAPACITY}};
	if (count > 1)
		banks[1] = (HsaMemoryProperties){HSA_HEAPTYPE_GPU_LDS, {64 << 10}, .VirtualBaseAddress = 1ull << 48};
	return OK;
}

HSAKMT_STATUS hsaKmtGetNodeCacheProperties(HSAuint32 node, HSAuint32 processor, HSAuint32 count, HsaCacheProperties *cache)
{
	*cache = (HsaCacheProperties){.CacheLevel = 1, .CacheSize = 16, .CacheLineSize = 64};
	cache->CacheType.ui32.Data = 1, cache->CacheType.ui32.CPU = !node, cache->CacheType.ui32.HSACU = !!node;
	return OK;
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 node, HsaClockCounters *counters)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	HSAuint64 nanoseconds = now.tv_sec * 1000000000ull + now.tv_nsec;
	return *counters = (HsaClockCounters){nanoseconds, nanoseconds, nanoseconds, 1000000000}, OK;
}

static struct block {
	HsaPointerInfo info;
	struct block *next;
} *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

// The driver's own book: the bytes on a node, without scratch address space.
HSAuint64 simulated_bytes(HSAuint32 node)
{
	HSAuint64 bytes = 0;
	pthread_mutex_lock(&blocks_lock);
	for (struct block *b = blocks; b; b = b->next)
		if (b->info.Node == node && !b->info.MemFlags.ui32.Scratch)
			bytes += b->info.SizeInBytes;
	pthread_mutex_unlock(&blocks_lock);
	return bytes;
}

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 size, HsaMemFlags flags, void **address)
{
	if (!flags.ui32.Scratch && simulated_bytes(node) + size > CAPACITY)
		return HSAKMT_STATUS_NO_MEMORY;
	*address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (*address == MAP_FAILED)
		return HSAKMT_STATUS_NO_MEMORY;
	struct block *b = malloc(sizeof *b);
	pthread_mutex_lock(&blocks_lock);
	*b = (struct block){{HSA_POINTER_ALLOCATED, node, flags, *address, (HSAuint64)*address, size}, blocks};
	blocks = b;
	pthread_mutex_unlock(&blocks_lock);
	return OK;
}

// The caller holds the lock.
static struct block **link_to(const void *address)
{
	struct block **link = &blocks;
	while (*link && (HSAuint64)address - (*link)->info.GPUAddress >= (*link)->info.SizeInBytes)
		link = &(*link)->next;
	return link;
}

HSAKMT_STATUS hsaKmtFreeMemory(void *address, HSAuint64 size)
{
	pthread_mutex_lock(&blocks_lock);
	struct block **link = link_to(address), *b = *link;
	if (b) {
		*link = b->next;
		munmap(address, b->info.SizeInBytes);
		free(b);
	}
	pthread_mutex_unlock(&blocks_lock);
	return OK;
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void *address, HsaPointerInfo *info)
{
	pthread_mutex_lock(&blocks_lock);
	struct block *b = *link_to(address);
	*info = b ? b->info : (HsaPointerInfo){HSA_POINTER_UNKNOWN};
	pthread_mutex_unlock(&blocks_lock);
	return info->Type == HSA_POINTER_UNKNOWN ? HSAKMT_STATUS_ERROR : OK;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPU(void *address, HSAuint64 size, HSAuint64 *on_gpu)
{
	if (on_gpu)
		*on_gpu = (HSAuint64)address;
	return OK;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void *address, HSAuint64 size, HSAuint64 *on_gpu, HsaMemMapFlags flags, HSAuint64 count,
	HSAuint32 *nodes)
{
	return hsaKmtMapMemoryToGPU(address, size, on_gpu);
}

// A shared handle holds just a size: whoever opens it gets memory of their own.
HSAKMT_STATUS hsaKmtShareMemory(void *address, HSAuint64 size, HsaSharedMemoryHandle *handle)
{
	memcpy(handle, (HSAuint64[4]){size}, sizeof *handle);
	return OK;
}

HSAKMT_STATUS hsaKmtRegisterSharedHandle(const HsaSharedMemoryHandle *handle, void **address, HSAuint64 *size)
{
	memcpy(size, handle, sizeof *size);
	return hsaKmtAllocMemory(0, *size, (HsaMemFlags){}, address);
}

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor *description, bool manual_reset, bool signalled, HsaEvent **event)
{
	*event = calloc(1, sizeof **event);
	(*event)->EventData.EventType = description->EventType;
	return OK;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent *event) { return free(event), OK; }
HSAKMT_STATUS hsaKmtWaitOnEvent(HsaEvent *event, HSAuint32 milliseconds) { return usleep(1000), HSAKMT_STATUS_WAIT_TIMEOUT; }

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents(HsaEvent *events[], HSAuint32 count, bool all, HSAuint32 milliseconds)
{
	return hsaKmtWaitOnEvent(NULL, milliseconds);
}

struct packet {
	_Atomic HSAuint8 type;
	char body[55];
	_Atomic HSAint64 *completion; // a signal, whose value is its second word
};
enum { PACKET_INVALID = 1 };

struct queue {
	struct packet *ring;
	HSAuint64 length, doorbell;
	_Atomic HSAuint64 *read_index;
	_Atomic bool closed;
	pthread_t thread;
};

// Completes each packet without looking at what it asks for.
static void *serve(void *argument)
{
	for (struct queue *queue = argument; !queue->closed;) {
		struct packet *packet = &queue->ring[*queue->read_index % queue->length];
		if (packet->type == PACKET_INVALID) {
			usleep(500);
			continue;
		}
		_Atomic HSAint64 *completion = packet->completion;
		packet->type = PACKET_INVALID;
		++*queue->read_index;
		if (completion)
			completion[1]--;
	}
	return NULL;
}

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 percentage, HSA_QUEUE_PRIORITY priority,
				void *ring, HSAuint64 size, HsaEvent *event, HsaQueueResource *resource)
{
	if (type != HSA_QUEUE_COMPUTE_AQL)
		return HSAKMT_STATUS_NOT_SUPPORTED;
	struct queue *queue = malloc(sizeof *queue);
	*queue = (struct queue){ring, size / sizeof(struct packet), .read_index = (void *)resource->Queue_read_ptr_aql};
	resource->QueueId = (HSA_QUEUEID)queue;
	resource->Queue_DoorBell_aql = &queue->doorbell;
	return pthread_create(&queue->thread, NULL, serve, queue) ? HSAKMT_STATUS_ERROR : OK;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id)
{
	struct queue *queue = (struct queue *)id;
	queue->closed = true;
	pthread_join(queue->thread, NULL);
	free(queue);
	return OK;
}

// The rest ignore their arguments, so they are defined by symbol, not by prototype.
#define ALWAYS(status, name)                                   \
	HSAKMT_STATUS constant##name(void) __asm__("hsaKmt" #name); \
	HSAKMT_STATUS constant##name(void) { return status; }
#define SUCCEEDS(name) ALWAYS(OK, name)
#define UNSUPPORTED(name) ALWAYS(HSAKMT_STATUS_NOT_SUPPORTED, name)

SUCCEEDS(OpenKFD) SUCCEEDS(CloseKFD) SUCCEEDS(RuntimeEnable) SUCCEEDS(RuntimeDisable)
SUCCEEDS(ReleaseSystemProperties) SUCCEEDS(GetNodeIoLinkProperties) SUCCEEDS(GetTileConfig)
SUCCEEDS(RegisterMemoryWithFlags) SUCCEEDS(DeregisterMemory) SUCCEEDS(UnmapMemoryToGPU) SUCCEEDS(SetMemoryPolicy)
SUCCEEDS(SetEvent) SUCCEEDS(SetQueueCUMask) SUCCEEDS(UpdateQueue) SUCCEEDS(SetTrapHandler)
UNSUPPORTED(SVMGetAttr) UNSUPPORTED(SVMSetAttr) UNSUPPORTED(SetXNACKMode) UNSUPPORTED(SetMemoryUserData)
UNSUPPORTED(AllocQueueGWS) UNSUPPORTED(RegisterGraphicsHandleToNodes) UNSUPPORTED(RegisterSharedHandleToNodes)
