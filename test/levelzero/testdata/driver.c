// A Level Zero driver with one GPU of 64 MiB, for the real loader to load. It keeps its own
// book of what it has granted.
#include <level_zero/ze_ddi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MiB (1ul << 20)
enum { CAPACITY = 64 * MiB, LARGEST = 32 * MiB, MAX_BLOCKS = 64 };
enum kind { DEVICE, MANAGED, HOST, IMPORTED, KINDS };

static struct block {
	void *context;
	size_t size;
	enum kind kind;
	int live, references, mappings;
} blocks[MAX_BLOCKS];
static struct mapping {
	const void *address;
	struct block *block;
} mappings[MAX_BLOCKS];
static size_t used, mapped, held[KINDS], peak;
static char driver, device;

static ze_result_t grant(void *context, enum kind kind, const void *chain, size_t size, void *made)
{
	if (chain && ((const ze_base_desc_t *)chain)->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD)
		kind = IMPORTED;
	if (kind == DEVICE && size > LARGEST)
		return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
	if (held[kind] + size > CAPACITY)
		return kind == HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
	blocks[used] = (struct block){context, size, kind, .live = 1, .references = 1};
	*(void **)made = &blocks[used++];
	held[kind] += size;
	if (held[DEVICE] + held[MANAGED] > peak)
		peak = held[DEVICE] + held[MANAGED];
	return ZE_RESULT_SUCCESS;
}

static void collect(struct block *block)
{
	if (block->live && !block->references && !block->mappings)
		block->live = 0, held[block->kind] -= block->size;
}

static ze_result_t take_back(void *context, struct block *block)
{
	if (block->context != context || !block->references)
		return ZE_RESULT_ERROR_INVALID_ARGUMENT;
	block->references--;
	collect(block);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t take_back_later(void *context, void *policy, struct block *block)
{
	return take_back(context, block);
}

static ze_result_t on_device(void *context, ze_base_desc_t *desc, size_t size, size_t alignment, void *device, void *made)
{
	return grant(context, DEVICE, desc->pNext, size, made);
}

static ze_result_t shared(void *context, ze_base_desc_t *desc, void *host_desc, size_t size, size_t alignment, void *device,
	void *made)
{
	return grant(context, MANAGED, desc->pNext, size, made);
}

static ze_result_t on_host(void *context, ze_base_desc_t *desc, size_t size, size_t alignment, void *made)
{
	return grant(context, HOST, desc->pNext, size, made);
}

static ze_result_t physical(void *context, void *device, ze_physical_mem_desc_t *desc, void *made)
{
	return grant(context, DEVICE, NULL, desc->size, made);
}

static ze_result_t map(void *context, const void *address, size_t size, struct block *block)
{
	mappings[mapped++] = (struct mapping){address, block};
	block->mappings++;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t unmap(void *context, const void *address)
{
	for (size_t i = 0; i < mapped; i++)
		if (mappings[i].address == address) {
			mappings[i].address = NULL;
			mappings[i].block->mappings--;
			collect(mappings[i].block);
		}
	return ZE_RESULT_SUCCESS;
}

static ze_result_t open_ipc(void *context, void *device, ze_ipc_mem_handle_t handle, ze_ipc_memory_flags_t flags, void *made)
{
	for (size_t i = 0; i < sizeof handle.data; i++)
		if (handle.data[i] != (char)i) // whatever stands between us and the caller must pass all of it on
			return ZE_RESULT_ERROR_INVALID_ARGUMENT;
	return grant(context, IMPORTED, NULL, 0, made);
}

static ze_result_t create_context(void *driver, void *desc, void **made)
{
	*made = malloc(1);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_context(void *context)
{
	for (struct block *block = blocks; block < blocks + used; block++)
		if (block->context == context) {
			block->references = block->mappings = 0;
			collect(block);
		}
	return ZE_RESULT_SUCCESS;
}

static ze_result_t succeed(void)
{
	return ZE_RESULT_SUCCESS;
}

static ze_result_t list_one(void *one, uint32_t *count, void **list)
{
	*count = 1;
	if (list)
		*list = one;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t drivers(uint32_t *count, void **list)
{
	return list_one(&driver, count, list);
}

static ze_result_t devices(void *driver, uint32_t *count, void **list)
{
	return list_one(&device, count, list);
}

static ze_result_t properties(void *device, ze_device_properties_t *answer)
{
	answer->type = ZE_DEVICE_TYPE_GPU, answer->vendorId = 0x8086, answer->maxMemAllocSize = LARGEST;
	strcpy(answer->name, "Double GPU");
	return ZE_RESULT_SUCCESS;
}

static ze_result_t address(void *device, ze_pci_ext_properties_t *answer)
{
	answer->address = (ze_pci_address_ext_t){.domain = 0x7e57, .bus = 0x4b, .device = 2, .function = 1};
	return ZE_RESULT_SUCCESS;
}

#define TABLE(Name, name, ...)                                                                       \
	ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t *table) \
	{                                                                                            \
		__VA_ARGS__;                                                                         \
		return ZE_RESULT_SUCCESS;                                                            \
	}
#define SET(entry, function) table->pfn##entry = (void *)function

TABLE(Global, global, SET(Init, succeed))
TABLE(Driver, driver, SET(Get, drivers))
TABLE(Device, device, SET(Get, devices), SET(GetProperties, properties), SET(PciGetPropertiesExt, address))
TABLE(Context, context, SET(Create, create_context), SET(Destroy, destroy_context))
TABLE(Mem, mem, SET(AllocDevice, on_device), SET(AllocShared, shared), SET(AllocHost, on_host), SET(Free, take_back),
      SET(FreeExt, take_back_later), SET(OpenIpcHandle, open_ipc), SET(CloseIpcHandle, take_back))
TABLE(PhysicalMem, physical_mem, SET(Create, physical), SET(Destroy, take_back))
TABLE(VirtualMem, virtual_mem, SET(Map, map), SET(Unmap, unmap))
TABLE(Image, image, SET(Create, succeed))

// The loader insists on every other table too. The test has the linker give this those names.
ze_result_t empty_table(void)
{
	return ZE_RESULT_SUCCESS;
}

__attribute__((destructor)) static void print_book(void)
{
	if (used)
		printf("{\"device\": %zu, \"managed\": %zu, \"host\": %zu, \"imported\": %zu, \"peak\": %zu}\n", held[DEVICE], held[MANAGED],
		       held[HOST], held[IMPORTED], peak);
}
