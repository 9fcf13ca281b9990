// Allocates through Level Zero's loader; the argument names a case.
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MiB (1ul << 20)
#define EXPECT(want, call)                                                             \
	do {                                                                           \
		unsigned got = (call);                                                 \
		if (got != (want)) {                                                   \
			fprintf(stderr, "line %d: %s gave %#x\n", __LINE__, #call, got); \
			exit(1);                                                       \
		}                                                                      \
	} while (0)
#define MUST(call) EXPECT(ZE_RESULT_SUCCESS, call)

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_device_mem_alloc_desc_t on_device = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static ze_host_mem_alloc_desc_t on_host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

static ze_context_handle_t new_context(void)
{
	ze_context_handle_t made;
	MUST(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &made));
	return made;
}

static void kinds(ze_context_handle_t context)
{
	void *made;
	for (size_t size = MiB; size <= 4 * MiB; size *= 4) {
		MUST(zeMemAllocHost(context, &on_host, 5 * size, 0, &made));
		if (size > MiB)
			MUST(zeMemFree(context, made));
		MUST(zeMemAllocShared(context, &on_device, &on_host, 3 * size, 0, device, &made));
		if (size > MiB)
			MUST(zeMemFreeExt(context, &(ze_memory_free_ext_desc_t){ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC}, made));
		MUST(zeMemAllocDevice(context, &on_device, 2 * size, 0, device, &made)); // guilty of the leak
		if (size > MiB)
			MUST(zeMemFree(context, made));
		else
			EXPECT(ZE_RESULT_ERROR_INVALID_ARGUMENT, zeMemFree(new_context(), made));
	}
}

static void virtual(ze_context_handle_t context)
{
	for (size_t i = 1; i <= 2; i++) {
		ze_physical_mem_handle_t made;
		MUST(zePhysicalMemCreate(context, device, &(ze_physical_mem_desc_t){ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = i * MiB},
			&made));
		MUST(zeVirtualMemMap(context, (void *)(i << 32), i * MiB, made, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
		MUST(zePhysicalMemDestroy(context, made));
	}
	MUST(zeVirtualMemUnmap(context, (void *)(1ul << 32), MiB));
}

static void imports(ze_context_handle_t context)
{
	void *made;
	ze_ipc_mem_handle_t handle;
	for (size_t i = 0; i < sizeof handle.data; i++)
		handle.data[i] = i;
	MUST(zeMemOpenIpcHandle(context, device, handle, 0, &made));
	MUST(zeMemOpenIpcHandle(context, device, handle, 0, &made));
	MUST(zeMemCloseIpcHandle(context, made));
	on_device.pNext = &(ze_external_memory_import_fd_t){ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, NULL,
		ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
	MUST(zeMemAllocDevice(context, &on_device, 7 * MiB, 0, device, &made));
}

static void contexts(ze_context_handle_t context)
{
	void *made;
	ze_context_handle_t other = new_context();
	MUST(zeMemAllocDevice(context, &on_device, MiB, 0, device, &made));
	MUST(zeMemAllocDevice(other, &on_device, 2 * MiB, 0, device, &made));
	MUST(zeContextDestroy(other));
}

static void failures(ze_context_handle_t context)
{
	void *made;
	EXPECT(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, zeMemAllocDevice(context, &on_device, 33 * MiB, 0, device, &made));
	EXPECT(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, zeMemAllocHost(context, &on_host, 65 * MiB, 0, &made));
	MUST(zeMemAllocDevice(context, &on_device, 30 * MiB, 0, device, &made));
	MUST(zeMemAllocDevice(context, &on_device, 30 * MiB, 0, device, &made));
	EXPECT(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, zeMemAllocDevice(context, &on_device, 5 * MiB, 0, device, &made));
}

static void images(ze_context_handle_t context)
{
	MUST(zeImageCreate(context, device, &(ze_image_desc_t){ZE_STRUCTURE_TYPE_IMAGE_DESC}, &(ze_image_handle_t){NULL}));
}

int main(int argc, char **argv)
{
	MUST(zeInit(0));
	MUST(zeDriverGet(&(uint32_t){1}, &driver));
	MUST(zeDeviceGet(driver, &(uint32_t){1}, &device));
	MUST(zeDeviceGetProperties(device, &(ze_device_properties_t){ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES}));
	MUST(zeDevicePciGetPropertiesExt(device, &(ze_pci_ext_properties_t){ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES}));
#define CASE(name) if (!strcmp(argv[1], #name)) return name(new_context()), 0
	CASE(kinds);
	CASE(virtual);
	CASE(imports);
	CASE(contexts);
	CASE(failures);
	CASE(images);
	return 2;
}
