// Loads ROCr, initialises it, allocates on every agent, shuts it down and unloads
// it; twice. Prints the driver's book. With an argument it uses the standard
// regions in place of AMD's pools.
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "check.h"

static void *runtime;
#define HSA(name) ((__typeof__(name) *)dlsym(runtime, #name))

static int use_regions;

static hsa_status_t pick_pool(hsa_amd_memory_pool_t pool, void *picked)
{
	bool allowed;
	MUST(HSA(hsa_amd_memory_pool_get_info)(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, &allowed));
	*(uint64_t *)picked = pool.handle;
	return allowed ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

// A GPU lists system regions too; this takes the last that can allocate.
static hsa_status_t pick_regions(hsa_region_t region, void *picked)
{
	bool allowed;
	uint64_t *first_and_last = picked;
	MUST(HSA(hsa_region_get_info)(region, HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED, &allowed));
	if (allowed)
		first_and_last[first_and_last[0] != 0] = region.handle;
	return HSA_STATUS_SUCCESS;
}

static void *allocate(uint64_t from, size_t size)
{
	void *p;
	if (use_regions)
		BOOKED(HSA(hsa_memory_allocate)((hsa_region_t){from}, size, &p));
	else
		BOOKED(HSA(hsa_amd_memory_pool_allocate)((hsa_amd_memory_pool_t){from}, size, 0, &p));
	return p;
}

static hsa_status_t use_agent(hsa_agent_t agent, void *round)
{
	hsa_device_type_t type;
	uint32_t node, address, domain;
	MUST(HSA(hsa_agent_get_info)(agent, HSA_AGENT_INFO_DEVICE, &type));
	MUST(HSA(hsa_agent_get_info)(agent, HSA_AGENT_INFO_NODE, &node));
	MUST(HSA(hsa_agent_get_info)(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_BDFID, &address));
	MUST(HSA(hsa_agent_get_info)(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_DOMAIN, &domain));

	uint64_t sources[2] = {0};
	if (use_regions)
		MUST(HSA(hsa_agent_iterate_regions)(agent, pick_regions, sources));
	else
		EXPECT(HSA_STATUS_INFO_BREAK, HSA(hsa_amd_agent_iterate_memory_pools)(agent, pick_pool, sources));
	for (int i = 0; i < 2 && sources[i]; i++) {
		size_t size = (1 + node + 4 * *(int *)round) * MiB;
		void *first = allocate(sources[i], size), *second = allocate(sources[i], 2 * size);
		BOOKED(HSA(hsa_memory_free)(first));
		BOOKED(HSA(hsa_amd_memory_pool_free)(second));
		allocate(sources[i], 4096); // left to the shut-down
	}
	return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv)
{
	use_regions = argc > 1;
	for (int round = 0; round < 2; round++) {
		EXPECT(1, (runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW)) != NULL);
		MUST(HSA(hsa_init)());
		MUST(HSA(hsa_iterate_agents)(use_agent, &round));
		// Only the last shut-down ends anything, and the second round has none.
		MUST(HSA(hsa_init)());
		MUST(HSA(hsa_shut_down)());
		if (round == 0) {
			MUST(HSA(hsa_shut_down)());
			MUST(dlclose(runtime));
			EXPECT(1, dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD) == NULL);
		}
	}
	print_driver_book();
}
