// A double of libnvidia-ml: one whole GPU, and one in three partitions of which two
// share their memory. Queries hang while the file $NVML_DOUBLE_HANG exists.
// $NVML_DOUBLE_PID holds 1 GiB. The whole GPU is $NVML_DOUBLE_BUSY percent busy, with
// the work of the PID $NVML_DOUBLE_WORKER.
// -DOLD leaves out what drivers before release 450 lack.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB (1ULL << 20)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum { SUCCESS, NOT_SUPPORTED = 3, NO_PERMISSION, NOT_FOUND = 6, INSUFFICIENT_SIZE, VERSION_MISMATCH = 25 };

struct device {
	const char *name, *uuid;
	unsigned bus, instance;
	uint64_t total, reserved, used;
};

static struct device gpus[] = {
	{ "Double H100", "GPU-1111", 0x17, 0, 81559 * MIB, 480 * MIB, 1700 * MIB },
	{ "Double A100", "GPU-2222", 0xca, 0, 40960 * MIB, 400 * MIB, 300 * MIB },
};
static struct device partitions[] = {
	{ "Double A100 MIG 1g.5gb", "MIG-aaaa", 0, 7, 4864 * MIB, 0, 212 * MIB },
	{ "Double A100 MIG 1c.2g.10gb", "MIG-bbbb", 0, 3, 9856 * MIB, 0, 25 * MIB },
	{ "Double A100 MIG 1c.2g.10gb", "MIG-cccc", 0, 3, 9856 * MIB, 0, 25 * MIB },
};

struct process {
	unsigned pid;
	uint64_t used;
#ifndef OLD
	unsigned gpu_instance, compute_instance;
#endif
};

static void hang_if_asked(void)
{
	const char *flag = getenv("NVML_DOUBLE_HANG");

	while (flag && access(flag, F_OK) == 0)
		usleep(1000);
}

int nvmlInit_v2(void)
{
	hang_if_asked();
	return SUCCESS;
}

int nvmlShutdown(void) { return SUCCESS; }

const char *nvmlErrorString(int result) { return "an error of the double"; }

int nvmlDeviceGetCount_v2(unsigned *count)
{
	hang_if_asked();
	*count = COUNT(gpus);
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
	*device = &gpus[index];
	return SUCCESS;
}

int nvmlDeviceGetName(struct device *device, char *name, unsigned size)
{
	snprintf(name, size, "%s", device->name);
	return SUCCESS;
}

int nvmlDeviceGetUUID(struct device *device, char *uuid, unsigned size)
{
	snprintf(uuid, size, "%s", device->uuid);
	return SUCCESS;
}

struct pci {
	char legacy[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

int nvmlDeviceGetPciInfo_v3(struct device *device, struct pci *pci)
{
	*pci = (struct pci){ .bus = device->bus };
	snprintf(pci->bus_id, sizeof(pci->bus_id), "00000000:%02X:00.0", device->bus);
	return SUCCESS;
}

struct memory {
	uint64_t total, free, used;
};

int nvmlDeviceGetMemoryInfo(struct device *device, struct memory *memory)
{
	uint64_t used = device->used + device->reserved;

	*memory = (struct memory){ device->total, device->total - used, used };
	return SUCCESS;
}

// The other PIDs here are above 2^22, so that no process has them.
static unsigned living_pid(void)
{
	return atoi(getenv("NVML_DOUBLE_PID"));
}

static int list(const struct process *from, unsigned length, unsigned *count, struct process *to)
{
	unsigned room = *count;

	*count = length;
	if (room < length)
		return INSUFFICIENT_SIZE;
	for (unsigned i = 0; i < length; i++)
		to[i] = from[i];
	return SUCCESS;
}

#ifdef OLD
#define nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses
#endif

int nvmlDeviceGetComputeRunningProcesses_v3(struct device *device, unsigned *count, struct process *to)
{
	const struct process whole[] = { { living_pid(), 1024 * MIB }, { 5000001, 518 * MIB }, { 5000002, UINT64_MAX } };
	static const struct process partition[] = { { 5000004, 200 * MIB } };

	if (device == &gpus[0])
		return list(whole, COUNT(whole), count, to);
	if (device == &gpus[1])
		return NO_PERMISSION;
	return list(partition, device == &partitions[0], count, to);
}

#ifndef OLD
int nvmlDeviceGetGraphicsRunningProcesses_v3(struct device *device, unsigned *count, struct process *to)
{
	const struct process whole[] = { { living_pid(), 1024 * MIB }, { 5000003, 40 * MIB } };

	return device == &gpus[0] ? list(whole, COUNT(whole), count, to) : NOT_SUPPORTED;
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct device *device, unsigned *count, struct process *to)
{
	static const struct process whole[] = { { 5000001, 518 * MIB }, { 5000005, 8 * MIB } };

	return list(whole, device == &gpus[0] ? COUNT(whole) : 0, count, to);
}

int nvmlDeviceGetUtilizationRates(struct device *device, unsigned rates[2])
{
	rates[0] = atoi(getenv("NVML_DOUBLE_BUSY") ?: "0");
	return device == &gpus[0] ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetTemperature(struct device *device, int sensor, unsigned *celsius)
{
	*celsius = 61;
	return device == &gpus[0] ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetPowerUsage(struct device *device, unsigned *milliwatts)
{
	*milliwatts = 312500;
	return device == &gpus[0] ? SUCCESS : NOT_SUPPORTED;
}

struct work {
	unsigned pid;
	uint64_t time;
	unsigned sm, memory, encoder, decoder;
};

int nvmlDeviceGetProcessUtilization(struct device *device, struct work *to, unsigned *count, uint64_t since)
{
	const char *worker = getenv("NVML_DOUBLE_WORKER");

	if (device != &gpus[0])
		return NOT_SUPPORTED;
	*count = 1;
	if (!to)
		return INSUFFICIENT_SIZE;
	if (!worker || !*worker)
		return NOT_FOUND;
	*to = (struct work){ .pid = atoi(worker), .time = since + 1, .sm = 70, .memory = 20 };
	if (!atoi(getenv("NVML_DOUBLE_BUSY") ?: "1"))
		to->sm = to->memory = 0;
	return SUCCESS;
}

struct memory_v2 {
	unsigned version;
	uint64_t total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(struct device *device, struct memory_v2 *memory)
{
	if (memory->version != (sizeof(*memory) | 2 << 24))
		return VERSION_MISMATCH;
	memory->total = device->total;
	memory->reserved = device->reserved;
	memory->used = device->used;
	memory->free = device->total - device->reserved - device->used;
	return SUCCESS;
}

int nvmlDeviceGetMigMode(struct device *device, unsigned *current, unsigned *pending)
{
	*current = *pending = device == &gpus[1];
	return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(struct device *device, unsigned *count)
{
	*count = 7;
	return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct device *device, unsigned slot, struct device **partition)
{
	if (slot % 2 || slot / 2 >= COUNT(partitions))
		return NOT_FOUND;
	*partition = &partitions[slot / 2];
	return SUCCESS;
}

int nvmlDeviceGetGpuInstanceId(struct device *device, unsigned *id)
{
	*id = device->instance;
	return SUCCESS;
}
#endif
