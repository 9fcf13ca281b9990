// Allocates on a Vulkan device: cases ROUTE CASE. The route is "loader" for the loader's
// exports, or "driver" for the addresses that vkGetDeviceProcAddr gives, as volk takes them.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef VOLK
#define VOLK_IMPLEMENTATION
#include <volk.h>
#else
#include <vulkan/vulkan.h>
#endif

#define MiB (1ul << 20)
#define EXPECT(want, call)                                                             \
	do {                                                                           \
		long got = (call);                                                     \
		if (got != (want)) {                                                   \
			fprintf(stderr, "line %d: %s gave %ld\n", __LINE__, #call, got); \
			exit(1);                                                       \
		}                                                                      \
	} while (0)

static VkPhysicalDevice physical;
static VkPhysicalDeviceMemoryProperties2 memory = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
static int past_loader;

struct device {
	VkDevice handle;
	PFN_vkAllocateMemory allocate;
	PFN_vkFreeMemory free;
	PFN_vkDestroyDevice destroy;
};

static struct device open_device(void)
{
	float priority = 1;
	const char *extension = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
	VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
	VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
				   .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
	VkDevice made;
	EXPECT(VK_SUCCESS, vkCreateDevice(physical, &info, NULL, &made));
#ifdef VOLK
	volkLoadDevice(made);
#else
#define FROM_DRIVER(name) (PFN_##name) vkGetDeviceProcAddr(made, #name)
	if (past_loader)
		return (struct device){made, FROM_DRIVER(vkAllocateMemory), FROM_DRIVER(vkFreeMemory), FROM_DRIVER(vkDestroyDevice)};
#endif
	return (struct device){made, vkAllocateMemory, vkFreeMemory, vkDestroyDevice};
}

// type_in returns the first memory type that a program can use in a heap of the device or of the host, or -1.
static int type_in(VkMemoryHeapFlags local)
{
	VkPhysicalDeviceMemoryProperties *all = &memory.memoryProperties;
	for (unsigned i = 0; i < all->memoryTypeCount; i++)
		if (all->memoryTypes[i].propertyFlags && (all->memoryHeaps[all->memoryTypes[i].heapIndex].flags & 1) == local)
			return i;
	return -1;
}

static VkResult ask(struct device d, VkDeviceSize size, int type, void *chain, VkDeviceMemory *made)
{
	VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, chain, size, type};
	return d.allocate(d.handle, &info, NULL, made); // guilty of asking
}

static VkDeviceMemory take(struct device d, VkDeviceSize size)
{
	VkDeviceMemory made;
	EXPECT(VK_SUCCESS, ask(d, size, type_in(VK_MEMORY_HEAP_DEVICE_LOCAL_BIT), NULL, &made));
	return made;
}

static void leak(struct device d)
{
	take(d, MiB);
	VkDeviceMemory second = take(d, 2 * MiB);
	vkFreeMemory(d.handle, take(d, 4 * MiB), NULL); // through the loader, whichever way it came
	d.free(d.handle, second, NULL);
	d.free(d.handle, VK_NULL_HANDLE, NULL);
	take(d, 3 * MiB);
}

static unsigned long mapped_bytes(void)
{
	unsigned long pages;
	EXPECT(1, fscanf(fopen("/proc/self/statm", "r"), "%lu", &pages));
	return pages * getpagesize();
}

// destroy needs a device that is the CPU, whose memory shows in the address space.
static void destroy(struct device d)
{
	struct device other = open_device();
	take(other, 2 * MiB);
	unsigned long before = mapped_bytes();
	take(d, 1024 * MiB);
	d.destroy(d.handle, NULL);
	EXPECT(1, mapped_bytes() > before + 512 * MiB); // the driver has not freed it
	other.free(other.handle, take(other, 4 * MiB), NULL);
}

static void import(struct device d)
{
	void *own = mmap(NULL, 2 * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	VkImportMemoryHostPointerInfoEXT pointer = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL,
						    VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT, own};
	VkMemoryAllocateFlagsInfo first_link = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, &pointer};
	VkDeviceMemory made;
	EXPECT(VK_SUCCESS, ask(d, 2 * MiB, type_in(0) < 0 ? 0 : type_in(0), &first_link, &made));
	first_link.pNext = NULL;
	EXPECT(VK_SUCCESS, ask(d, MiB, type_in(VK_MEMORY_HEAP_DEVICE_LOCAL_BIT), &first_link, &made));
}

// exhaust needs a device that is the CPU, which a limit on the address space makes small.
static void exhaust(struct device d)
{
	VkDeviceMemory made;
	EXPECT(VK_ERROR_OUT_OF_DEVICE_MEMORY, ask(d, 1ul << 50, 0, NULL, &made));
	take(d, 64 * MiB);
	EXPECT(0, setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + 256 * MiB, RLIM_INFINITY}));
	EXPECT(VK_ERROR_OUT_OF_DEVICE_MEMORY, ask(d, 512 * MiB, 0, NULL, &made));
}

int main(int argc, char **argv)
{
	if (argc < 3) // it has merely linked the loader
		return 0;
	past_loader = !strcmp(argv[1], "driver");
	VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
	VkInstance instance;
#ifdef VOLK
	EXPECT(VK_SUCCESS, volkInitialize());
#endif
	VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
	EXPECT(VK_SUCCESS, vkCreateInstance(&info, NULL, &instance));
#ifdef VOLK
	volkLoadInstance(instance);
#endif
	EXPECT(1, vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) >= 0 && physical);
	VkPhysicalDeviceIDProperties ids = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
	VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids};
	if (past_loader) { // each route asks in one of the two ways
		vkGetPhysicalDeviceProperties2(physical, &properties);
		vkGetPhysicalDeviceMemoryProperties2(physical, &memory);
	} else {
		vkGetPhysicalDeviceProperties(physical, &properties.properties);
		vkGetPhysicalDeviceMemoryProperties(physical, &memory.memoryProperties);
	}
	printf("%s %lu\n", properties.properties.deviceName, memory.memoryProperties.memoryHeaps[0].size);
#define CASE(name) if (!strcmp(argv[2], #name)) return name(open_device()), 0
	CASE(leak);
	CASE(destroy);
	CASE(import);
	CASE(exhaust);
	return 2;
}
