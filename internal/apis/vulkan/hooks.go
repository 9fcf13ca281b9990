// Package vulkan traces Vulkan's device memory. Buffers and images own no bytes: they are
// bound to memory that vkAllocateMemory gave.
package vulkan

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const (
	typeMemory events.TypeID = 1 + iota
	typeDevice
)

// API is Vulkan, as its loader exports it. Calls that go past the loader are found through
// vkGetDeviceProcAddr.
var API = &apis.API{
	Name:      "vulkan",
	Signature: []string{"vkAllocateMemory"},
	// Layers and drivers are reached through the loader, though a few export its names too.
	SkipSONames: []string{"libVkLayer", "libvulkan_", "libGLX_nvidia", "libEGL_nvidia", "amdvlk", "libvk_swiftshader"},
	Library: apis.Library{
		Names: []string{"libvulkan"}, DispatcherText: "VK_ICD_FILENAMES", VendorExport: "vk_icdGetInstanceProcAddr",
		VendorDevices: map[string]string{"libGLX_nvidia": "/dev/nvidiactl"}, StartUp: []string{"vkCreateInstance"},
	},
	Frames: apis.Frames{
		Modules:   []string{"libvulkan", "libVkLayer", "amdvlk", "libvk_swiftshader", "libGLX_nvidia", "libEGL_nvidia"},
		Functions: []string{"vk::", "ash::", "vulkano::"},
		Files:     []string{"/include/vulkan/", "/volk.c"},
	},
	Hooks: slices.Concat(deviceHooks, queryHooks, []apis.Hook{
		apis.LookUpHook("vkGetInstanceProcAddr", opLookUp, 2),
		apis.LookUpHook("vkGetDeviceProcAddr", opLookUp, 2),
		{Symbol: "vkCreateSwapchainKHR", Found: apis.LookedUp, When: apis.AtEntry, BlindSpot: "the images of a Vulkan swapchain"},
	}),
	Types: []events.Type{
		{ID: typeMemory, API: "vulkan", Name: "VkDeviceMemory"},
		{ID: typeDevice, API: "vulkan", Name: "VkDevice", Role: events.RoleContext},
	},
	NewTranslator: newTranslator,
}

const (
	opAllocate uint8 = iota
	opFree
	opCreateDevice
	opDestroyDevice
	opProperties
	opMemoryProperties
	opLookUp
)

// Values of VkStructureType.
const (
	structureVulkan11Properties     = 50
	structureIDProperties           = 1000071004
	structureImportDescriptor       = 1000074000
	structureMaintenance3Properties = 1000168000
	structureImportHostPointer      = 1000178000
	structurePCIProperties          = 1000212000
)

// extensionHeader is the size of the type and the link with which a structure in a chain begins.
const extensionHeader = 16

// The values of vkAllocateMemory.
const (
	valueDevice = iota
	valueMemory
	valueSize
	valueMemoryType
	valueImportedDescriptor // its handle type, which is 0 if nothing is imported
	valueImportedPointer
)

var deviceHooks = []apis.Hook{
	{
		Symbol: "vkAllocateMemory", Found: apis.LookedUp, Op: opAllocate, Stack: apis.WithStack,
		Values: []apis.Value{
			apis.Arg(1), apis.Out(4), apis.Field(2, 16), apis.Field32(2, 24),
			apis.Chained(2, structureImportDescriptor, extensionHeader, 4),
			apis.Chained(2, structureImportHostPointer, extensionHeader, 4),
		},
	},
	{
		Symbol: "vkFreeMemory", Found: apis.LookedUp, Op: opFree, When: apis.AtEntry, Stack: apis.ReleaseStack,
		Values: []apis.Value{apis.Arg(1), apis.Arg(2)},
	},
	{
		Symbol: "vkCreateDevice", Found: apis.LookedUp, Op: opCreateDevice, Stack: apis.WithStack,
		Values: []apis.Value{apis.Out(4), apis.Arg(1)},
	},
	{Symbol: "vkDestroyDevice", Op: opDestroyDevice, Found: apis.LookedUp, When: apis.AtEntry, Values: []apis.Value{apis.Arg(1)}},
}

// A query's values are the physical device, the answer's address, and these of its chain.
const (
	valueUUID          = 2 // and the next
	valueVulkan11UUID  = 4 // and the next
	valuePCI           = 6 // and the next
	valueLimit         = 8 // maxMemoryAllocationSize
	valueVulkan11Limit = 9
)

// extended is 8 bytes of a structure in the answer's chain, at an offset from its first own field.
func extended(structure uint32, offset uint16) apis.Value {
	return apis.Chained(2, structure, extensionHeader+offset, 8)
}

var extendedProperties = []apis.Value{
	extended(structureIDProperties, 0), extended(structureIDProperties, 8),
	extended(structureVulkan11Properties, 0), extended(structureVulkan11Properties, 8),
	extended(structurePCIProperties, 0), extended(structurePCIProperties, 8),
	extended(structureMaintenance3Properties, 8), extended(structureVulkan11Properties, 88),
}

var queryHooks = []apis.Hook{
	query("vkGetPhysicalDeviceProperties", opProperties, propertiesBytes),
	query("vkGetPhysicalDeviceProperties2", opProperties, extensionHeader+propertiesBytes, extendedProperties...),
	query("vkGetPhysicalDeviceProperties2KHR", opProperties, extensionHeader+propertiesBytes, extendedProperties...),
	query("vkGetPhysicalDeviceMemoryProperties", opMemoryProperties, memoryPropertiesBytes),
	query("vkGetPhysicalDeviceMemoryProperties2", opMemoryProperties, extensionHeader+memoryPropertiesBytes),
	query("vkGetPhysicalDeviceMemoryProperties2KHR", opMemoryProperties, extensionHeader+memoryPropertiesBytes),
}

// query is for a function that returns nothing, so that Call.Failed means nothing.
func query(symbol string, op uint8, answerBytes uint16, more ...apis.Value) apis.Hook {
	return apis.Hook{
		Symbol: symbol, Found: apis.LookedUp, Op: op, Values: append([]apis.Value{apis.Arg(1), apis.Arg(2)}, more...),
		Blob: apis.Blob{Kind: apis.FixedBlob, Value: 1, Size: answerBytes},
	}
}
