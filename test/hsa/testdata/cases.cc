// Uses of ROCr, one for each argument. A comment that starts with "guilty" marks a
// line to be found.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

#include "check.h"

static hsa_agent_t gpu;
static hsa_amd_memory_pool_t pool;

static void start()
{
	MUST(hsa_init());
	hsa_iterate_agents([](hsa_agent_t agent, void *) {
		hsa_device_type_t type;
		MUST(hsa_agent_get_info(gpu = agent, HSA_AGENT_INFO_DEVICE, &type));
		return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
	}, nullptr);
	hsa_amd_agent_iterate_memory_pools(gpu, [](hsa_amd_memory_pool_t first, void *) {
		size_t size;
		MUST(hsa_amd_memory_pool_get_info(pool = first, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size));
		return HSA_STATUS_INFO_BREAK;
	}, nullptr);
}

static void *allocate(size_t size)
{
	void *p;
	MUST(hsa_amd_memory_pool_allocate(pool, size, 0, &p));
	return p;
}

template <typename Action> static void expect_exception(Action action)
{
	try {
		action();
	} catch (const std::runtime_error &error) {
		puts(error.what());
	}
}

static void throw_from_callbacks()
{
	expect_exception([] {
		hsa_iterate_agents([](hsa_agent_t, void *) -> hsa_status_t { throw std::runtime_error("agents"); }, nullptr);
	});
	expect_exception([] {
		hsa_amd_agent_iterate_memory_pools(gpu, [](hsa_amd_memory_pool_t, void *) -> hsa_status_t {
			allocate(MiB);
			throw std::runtime_error("pools");
		}, nullptr);
	});
	expect_exception([] {
		void *p = allocate(2 * MiB);
		MUST(hsa_amd_register_deallocation_callback(p, [](void *, void *) { throw std::runtime_error("free"); }, nullptr));
		hsa_amd_memory_pool_free(p);
	});
	allocate(4 * MiB);
}

static void leak_signals(int rounds)
{
	void *buffer = allocate(MiB);
	for (int i = 0; i < rounds; i++) {
		hsa_signal_t kept, destroyed;
		MUST(hsa_amd_signal_create(1, 0, nullptr, 0, &destroyed));
		MUST(hsa_signal_create(1, 0, nullptr, &kept)); // guilty of signals
		MUST(hsa_signal_destroy(destroyed));
		usleep(25000);
	}
	MUST(hsa_amd_memory_pool_free(buffer));
}

// Leaves one of two queues, a lock taken twice, and the second of two imports.
static void take_other_holds()
{
	hsa_queue_t *queue;
	for (int i = 0; i < 2; i++)
		MUST(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
	MUST(hsa_queue_destroy(queue));

	void *own = aligned_alloc(4096, 3 * MiB), *on_gpu;
	for (int i = 0; i < 2; i++)
		MUST(hsa_amd_memory_lock(own, 3 * MiB, &gpu, 1, &on_gpu));
	MUST(hsa_amd_memory_unlock(own));

	for (size_t size : {4 * MiB, 6 * MiB}) {
		hsa_amd_ipc_memory_t shared;
		MUST(hsa_amd_ipc_memory_create(allocate(size), size, &shared));
		MUST(hsa_amd_ipc_memory_attach(&shared, size, 0, nullptr, &on_gpu));
		if (size == 4 * MiB)
			MUST(hsa_amd_ipc_memory_detach(on_gpu));
	}
}

static void fail()
{
	void *p, *most = allocate(3072 * MiB);
	EXPECT(HSA_STATUS_ERROR_OUT_OF_RESOURCES, hsa_amd_memory_pool_allocate(pool, 2048 * MiB, 0, &p));
	EXPECT(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_memory_pool_allocate(pool, 8192 * MiB, 0, &p));
	EXPECT(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_memory_pool_allocate(pool, 0, 0, &p));
	EXPECT(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_memory_pool_allocate(pool, MiB, 0, nullptr));
	EXPECT(true, hsa_amd_memory_pool_free(static_cast<char *>(most) + 4096) != HSA_STATUS_SUCCESS);
	MUST(hsa_amd_memory_pool_free(nullptr));
}

static void predate_trace()
{
	void *old = allocate(64 * MiB);
	puts("holding");
	fflush(stdout);
	getchar();
	MUST(hsa_amd_memory_pool_free(old));
	allocate(8 * MiB);
	MUST(hsa_init());
	MUST(hsa_shut_down());
}

int main(int argc, char **argv)
{
	std::string name = argc > 1 ? argv[1] : "";
	start();
	if (name == "exceptions")
		throw_from_callbacks();
	else if (name == "signals" && argc > 2)
		leak_signals(atoi(argv[2]));
	else if (name == "holds")
		take_other_holds();
	else if (name == "failures")
		fail();
	else if (name == "late")
		predate_trace();
	else
		return 2;
}
