// ROCr has had virtual memory since ROCm 6, which is newer than Debian's. With
// -DLIBRARY this is a double of those functions; without, a program that uses them.
#include <stdbool.h>

#include "check.h"

typedef uint64_t handle;
enum { POOL = 0x5000, LOCATION = 17, ON_GPU = 1, INVALID = 0x1003 };

int hsa_amd_memory_pool_get_info(handle pool, int attribute, uint32_t *value);
int hsa_amd_vmem_handle_create(handle pool, size_t size, int type, uint64_t flags, handle *storage);
int hsa_amd_vmem_import_shareable_handle(int fd, handle *storage);
int hsa_amd_vmem_retain_alloc_handle(handle *storage, uintptr_t address);
int hsa_amd_vmem_handle_release(handle storage);
int hsa_amd_vmem_map(uintptr_t address, size_t size, size_t offset, handle storage, uint64_t flags);
int hsa_amd_vmem_unmap(uintptr_t address, size_t size);
int hsa_amd_interop_map_buffer(uint32_t count, void *agents, int fd, uint32_t flags, size_t *size, uintptr_t *address, size_t *,
	void **);
int hsa_amd_interop_unmap_buffer(uintptr_t address);
int hsa_amd_interop_map_buffer_with_size(uint32_t count, void *agents, int fd, uint32_t flags, size_t hint, size_t *size,
	uintptr_t *address, size_t *, void **);

struct fabric_handle {
	uint8_t bytes[16];
};
int hsa_amd_vmem_import_fabric_handle(struct fabric_handle fabric, handle *storage);

struct queue_description {
	uint16_t version, flags;
	uint8_t engine_type, padding[3];
	uint32_t size, priority;
	void *callback, *callback_data;
	handle queue;
	uint8_t engine[32];
	uint32_t traffic_class;
	uint8_t reserved[20];
};
int hsa_amd_queue_create(handle agent, struct queue_description *queues, uint32_t count);

#ifdef LIBRARY
static handle latest = 0x9000, mapped[16]; // by address in MiB

int hsa_memory_allocate(void) { return INVALID; }
int hsa_amd_memory_pool_get_info(handle pool, int attribute, uint32_t *value) { return *value = ON_GPU, 0; }
int hsa_amd_vmem_handle_create(handle pool, size_t size, int type, uint64_t flags, handle *storage) { return *storage = ++latest, 0; }
int hsa_amd_vmem_import_shareable_handle(int fd, handle *storage) { return *storage = 0x7000 + fd, 0; }
int hsa_amd_vmem_retain_alloc_handle(handle *storage, uintptr_t address) { return *storage = mapped[address / MiB], 0; }
int hsa_amd_vmem_handle_release(handle storage) { return storage > latest ? INVALID : 0; }
int hsa_amd_vmem_map(uintptr_t address, size_t size, size_t offset, handle storage, uint64_t flags)
{
	return mapped[address / MiB] = storage, 0;
}
int hsa_amd_vmem_unmap(uintptr_t address, size_t size) { return size % MiB ? INVALID : 0; }
int hsa_amd_interop_unmap_buffer(uintptr_t address) { return address ? 0 : INVALID; }

int hsa_amd_interop_map_buffer(uint32_t count, void *agents, int fd, uint32_t flags, size_t *size, uintptr_t *address,
	size_t *extra_size, void **extra)
{
	return *size = 5 * MiB, *address = 64 * MiB, 0;
}

int hsa_amd_interop_map_buffer_with_size(uint32_t count, void *agents, int fd, uint32_t flags, size_t hint, size_t *size,
	uintptr_t *address, size_t *extra_size, void **extra)
{
	return *size = 16 * MiB, *address = 128 * MiB, 0;
}

int hsa_amd_vmem_import_fabric_handle(struct fabric_handle fabric, handle *storage) { return *storage = 0x8000, 0; }

int hsa_amd_queue_create(handle agent, struct queue_description *queues, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		queues[i].queue = 0x100 + i;
	return 0;
}
#else
int main(void)
{
	uint32_t location;
	handle storage;
	MUST(hsa_amd_memory_pool_get_info(POOL, LOCATION, &location));
	// Four mappings, from 1 MiB on, are all that keeps their storage.
	for (int i = 1; i <= 4; i++) {
		MUST(hsa_amd_vmem_handle_create(POOL, MiB, 0, 0, &storage));
		MUST(hsa_amd_vmem_map(i * MiB, MiB, 0, storage, 0));
		MUST(hsa_amd_vmem_handle_release(storage));
	}
	MUST(hsa_amd_vmem_retain_alloc_handle(&storage, MiB));
	EXPECT(INVALID, hsa_amd_vmem_unmap(MiB, 4 * MiB + 1));
	MUST(hsa_amd_vmem_unmap(MiB, 3 * MiB));

	for (int i = 0; i < 2; i++)
		MUST(hsa_amd_vmem_import_shareable_handle(3, &storage));
	MUST(hsa_amd_vmem_handle_release(storage));
	MUST(hsa_amd_vmem_map(8 * MiB, 2 * MiB, 0, storage, 0));

	size_t size;
	uintptr_t address;
	MUST(hsa_amd_interop_map_buffer(0, NULL, 4, 0, &size, &address, NULL, NULL));
	MUST(hsa_amd_interop_unmap_buffer(address));
	MUST(hsa_amd_interop_map_buffer_with_size(0, NULL, 4, 0, 1, &size, &address, NULL, NULL));
	MUST(hsa_amd_vmem_import_fabric_handle((struct fabric_handle){{1}}, &storage));
	MUST(hsa_amd_vmem_map(12 * MiB, MiB, 0, storage, 0));
	MUST(hsa_amd_queue_create(1, (struct queue_description[3]){{1}}, 2));
}
#endif
