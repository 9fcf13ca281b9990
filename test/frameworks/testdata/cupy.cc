// A double of cupy.cuda.memory, with the names that Cython gives.
#include "pool.h"

struct _object {
	long references;
	void *type;
};
struct __pyx_obj_4cupy_4cuda_6memory_BaseMemory {
	_object header;
	size_t address, size;
	int device;
};
struct __pyx_obj_4cupy_4cuda_6memory_PooledMemory : __pyx_obj_4cupy_4cuda_6memory_BaseMemory {};
struct __pyx_obj_4cupy_4cuda_6memory__Chunk {
	size_t address, size;
};
struct __pyx_obj_4cupy_4cuda_6memory_MemoryPointer {
	size_t address;
};

using BaseMemory = __pyx_obj_4cupy_4cuda_6memory_BaseMemory;
using PooledMemory = __pyx_obj_4cupy_4cuda_6memory_PooledMemory;
using Chunk = __pyx_obj_4cupy_4cuda_6memory__Chunk;
using MemoryPointer = __pyx_obj_4cupy_4cuda_6memory_MemoryPointer;

KEPT static void __pyx_f_4cupy_4cuda_6memory_12PooledMemory__init(PooledMemory *self, Chunk *chunk, _object *)
{
	self->address = chunk->address;
	self->size = chunk->size;
}

KEPT static void __pyx_f_4cupy_4cuda_6memory_13MemoryPointer__init(MemoryPointer *self, BaseMemory *memory, long offset)
{
	self->address = memory->address + offset;
}

KEPT static void __pyx_tp_dealloc_4cupy_4cuda_6memory_PooledMemory(_object *self) { ((BaseMemory *)self)->address = 0; }

struct __pyx_obj_4cupy_4cuda_6memory_SingleDeviceMemoryPool;
KEPT static void __pyx_f_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__try_malloc(__pyx_obj_4cupy_4cuda_6memory_SingleDeviceMemoryPool *, size_t)
{
	asm volatile("nop; nop");
}

KEPT static void __pyx_pw_4cupy_4cuda_6memory_16OutOfMemoryError_1__init__(_object *, _object *const *, long, _object *)
{
	asm volatile("nop");
}

static std::map<size_t, PooledMemory> memories;

static void tell_of_growth(size_t size) { __pyx_f_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__try_malloc(nullptr, size); }

static void tell_of_block(size_t address, size_t size)
{
	tell_of_refusal(0); // an error that the program made itself
	Chunk chunk{address, size};
	MemoryPointer whole, view, foreign;
	BaseMemory unowned{{}, 4096, 777, 0};
	__pyx_f_4cupy_4cuda_6memory_12PooledMemory__init(&memories[address], &chunk, nullptr);
	__pyx_f_4cupy_4cuda_6memory_13MemoryPointer__init(&whole, &memories[address], 0);
	__pyx_f_4cupy_4cuda_6memory_13MemoryPointer__init(&view, &memories[address], 8);
	__pyx_f_4cupy_4cuda_6memory_13MemoryPointer__init(&foreign, &unowned, 0);
}

static void tell_of_free(size_t address, size_t) { __pyx_tp_dealloc_4cupy_4cuda_6memory_PooledMemory(&memories[address].header); }
static void tell_of_refusal(size_t) { __pyx_pw_4cupy_4cuda_6memory_16OutOfMemoryError_1__init__(nullptr, nullptr, 0, nullptr); }

extern "C" void PyInit_memory(void) {}
