// The part of the CUDA driver interface that the test programs use, for machines
// without NVIDIA's own header. On a GPU machine they are built against that one.
#pragma once

#include <stddef.h>

typedef int CUresult, CUdevice;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef struct object *CUcontext, *CUstream, *CUevent, *CUmodule, *CUlibrary, *CUgraph, *CUgraphExec, *CUarray,
	*CUmipmappedArray, *CUmemoryPool;

enum { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_INVALID_CONTEXT = 201 };
enum { CU_AD_FORMAT_UNSIGNED_INT8 = 0x01, CU_AD_FORMAT_HALF = 0x10, CU_AD_FORMAT_FLOAT = 0x20 };
typedef enum { CU_MEM_LOCATION_TYPE_DEVICE = 1, CU_MEM_LOCATION_TYPE_HOST_NUMA = 3 } CUmemLocationType;
enum {
	CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
	CU_MEM_ALLOCATION_TYPE_PINNED = 1,
	CU_MEM_ATTACH_GLOBAL = 1,
	CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
	CUDA_ARRAY3D_LAYERED = 1,
	CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
};

typedef struct { char bytes[16]; } CUuuid;
typedef struct { CUdeviceptr pointer; char rest[56]; } CUipcMemHandle;
typedef struct { CUmemLocationType type; int id; } CUmemLocation;
typedef struct { int type, handleTypes; CUmemLocation location; char rest[16]; } CUmemAllocationProp;
typedef struct { int allocType, handleTypes; CUmemLocation location; char rest[72]; } CUmemPoolProps;
typedef struct { size_t Width, Height; int Format; unsigned NumChannels; } CUDA_ARRAY_DESCRIPTOR;
typedef struct { size_t Width, Height, Depth; int Format; unsigned NumChannels, Flags; } CUDA_ARRAY3D_DESCRIPTOR;

// The symbol behind a name has a version, or a suffix for per-thread default streams.
#define EXPORTED_AS(symbol) __asm__(symbol)
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define STREAM_ORDERED(symbol) __asm__(symbol "_ptsz")
#else
#define STREAM_ORDERED(symbol) __asm__(symbol)
#endif

CUresult cuInit(unsigned);
CUresult cuDeviceGetUuid(CUuuid *, CUdevice) EXPORTED_AS("cuDeviceGetUuid_v2");
CUresult cuDeviceGetPCIBusId(char *, int, CUdevice);
CUresult cuDeviceGetName(char *, int, CUdevice);
CUresult cuDeviceTotalMem(size_t *, CUdevice) EXPORTED_AS("cuDeviceTotalMem_v2");
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *, CUdevice);

CUresult cuDevicePrimaryCtxRetain(CUcontext *, CUdevice);
CUresult cuDevicePrimaryCtxRelease(CUdevice) EXPORTED_AS("cuDevicePrimaryCtxRelease_v2");
CUresult cuDevicePrimaryCtxReset(CUdevice) EXPORTED_AS("cuDevicePrimaryCtxReset_v2");
CUresult cuCtxCreate(CUcontext *, void *, unsigned, CUdevice) EXPORTED_AS("cuCtxCreate_v4");
CUresult cuCtxDestroy(CUcontext) EXPORTED_AS("cuCtxDestroy_v2");
CUresult cuCtxSetCurrent(CUcontext);
CUresult cuCtxPushCurrent(CUcontext) EXPORTED_AS("cuCtxPushCurrent_v2");
CUresult cuCtxPopCurrent(CUcontext *) EXPORTED_AS("cuCtxPopCurrent_v2");

CUresult cuMemAlloc(CUdeviceptr *, size_t) EXPORTED_AS("cuMemAlloc_v2");
CUresult cuMemAllocPitch(CUdeviceptr *, size_t *, size_t, size_t, unsigned) EXPORTED_AS("cuMemAllocPitch_v2");
CUresult cuMemAllocManaged(CUdeviceptr *, size_t, unsigned);
CUresult cuMemFree(CUdeviceptr) EXPORTED_AS("cuMemFree_v2");
CUresult cuMemAllocHost(void **, size_t) EXPORTED_AS("cuMemAllocHost_v2");
CUresult cuMemHostAlloc(void **, size_t, unsigned);
CUresult cuMemFreeHost(void *);
CUresult cuMemHostRegister(void *, size_t, unsigned) EXPORTED_AS("cuMemHostRegister_v2");
CUresult cuMemHostUnregister(void *);
CUresult cuPointerGetAttribute(void *, int, CUdeviceptr);

CUresult cuMemAllocAsync(CUdeviceptr *, size_t, CUstream) STREAM_ORDERED("cuMemAllocAsync");
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *, size_t, CUmemoryPool, CUstream) STREAM_ORDERED("cuMemAllocFromPoolAsync");
CUresult cuMemFreeAsync(CUdeviceptr, CUstream) STREAM_ORDERED("cuMemFreeAsync");
CUresult cuMemPoolCreate(CUmemoryPool *, const CUmemPoolProps *);
CUresult cuMemPoolDestroy(CUmemoryPool);

CUresult cuMemAddressReserve(CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long);
CUresult cuMemCreate(CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long);
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *, void *);
CUresult cuMemRelease(CUmemGenericAllocationHandle);
CUresult cuMemMap(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long);
CUresult cuMemUnmap(CUdeviceptr, size_t);

CUresult cuArrayCreate(CUarray *, const CUDA_ARRAY_DESCRIPTOR *) EXPORTED_AS("cuArrayCreate_v2");
CUresult cuArray3DCreate(CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *) EXPORTED_AS("cuArray3DCreate_v2");
CUresult cuMipmappedArrayCreate(CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned);
CUresult cuArrayDestroy(CUarray);
CUresult cuMipmappedArrayDestroy(CUmipmappedArray);

CUresult cuIpcGetMemHandle(CUipcMemHandle *, CUdeviceptr);
CUresult cuIpcOpenMemHandle(CUdeviceptr *, CUipcMemHandle, unsigned) EXPORTED_AS("cuIpcOpenMemHandle_v2");
CUresult cuIpcCloseMemHandle(CUdeviceptr);

CUresult cuStreamCreate(CUstream *, unsigned);
CUresult cuStreamCreateWithPriority(CUstream *, unsigned, int);
CUresult cuStreamDestroy(CUstream) EXPORTED_AS("cuStreamDestroy_v2");
CUresult cuStreamSynchronize(CUstream);
CUresult cuEventCreate(CUevent *, unsigned);
CUresult cuEventDestroy(CUevent) EXPORTED_AS("cuEventDestroy_v2");
CUresult cuModuleLoadData(CUmodule *, const void *);
CUresult cuModuleUnload(CUmodule);
CUresult cuLibraryLoadData(CUlibrary *, const void *, void *, void **, unsigned, void *, void **, unsigned);
CUresult cuLibraryUnload(CUlibrary);

CUresult cuStreamBeginCapture(CUstream, int) STREAM_ORDERED("cuStreamBeginCapture_v2");
CUresult cuStreamEndCapture(CUstream, CUgraph *) STREAM_ORDERED("cuStreamEndCapture");
CUresult cuMemsetD8Async(CUdeviceptr, unsigned char, size_t, CUstream);
CUresult cuGraphInstantiate(CUgraphExec *, CUgraph, unsigned long long) EXPORTED_AS("cuGraphInstantiateWithFlags");
CUresult cuGraphLaunch(CUgraphExec, CUstream);
CUresult cuGraphDestroy(CUgraph);
