// What the test programs share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MiB ((size_t)1 << 20)

#define EXPECT(status, call)                                                                  \
	do {                                                                                  \
		int result_ = (call);                                                         \
		if (result_ != (status)) {                                                    \
			fprintf(stderr, "%s:%d: %s: %#x\n", __FILE__, __LINE__, #call, result_); \
			exit(1);                                                              \
		}                                                                             \
	} while (0)
#define MUST(call) EXPECT(0, call)

// Nodes of the simulated driver.
enum { CPU, FIRST_GPU, SECOND_GPU, NODES };

#ifndef __cplusplus
uint64_t simulated_bytes(uint32_t node);

// What the driver saw being allocated, and freed, on each node during the calls
// that a program wraps in BOOKED.
static struct { uint64_t allocated, freed; } driver_book[NODES];

#define BOOKED(call)                                                                 \
	do {                                                                         \
		uint64_t before_[NODES];                                             \
		for (int node_ = 0; node_ < NODES; node_++)                          \
			before_[node_] = simulated_bytes(node_);                     \
		MUST(call);                                                          \
		for (int node_ = 0; node_ < NODES; node_++) {                        \
			int64_t change_ = simulated_bytes(node_) - before_[node_];   \
			if (change_ > 0)                                             \
				driver_book[node_].allocated += change_;             \
			else                                                         \
				driver_book[node_].freed -= change_;                 \
		}                                                                    \
	} while (0)

static inline void print_driver_book(void)
{
	for (int node = 0; node < NODES; node++)
		printf("%s{\"allocated_bytes\": %lu, \"freed_bytes\": %lu}", node ? ", " : "[",
		       driver_book[node].allocated, driver_book[node].freed);
	puts("]");
}
#endif
