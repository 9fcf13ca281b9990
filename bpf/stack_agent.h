/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
// Takes stacks in the agent. The area is the memory of package shared, in internal/stacks/capture.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Each thread needs this much zeroed memory of its own.
size_t stack_scratch_bytes(void);

// Returns the token of the calling thread's stack, or 0. ip, sp and fp are the caller's, just
// after the traced function returns; size is that of struct stack_sample. It is not re-entrant.
uint32_t stack_take(void *area, void *scratch, uint32_t serial, uint32_t tid, uint64_t ip, uint64_t sp, uint64_t fp,
		    uint64_t size);

// Must follow each dlclose.
void stack_code_changed(void *area, uint32_t serial);

// The agent defines the rest.

// Sends a record to the tracer, or returns false.
bool stack_emit(const void *record, size_t bytes);

// Returns once the tracer has read this process's mappings, or is gone.
void stack_wait_for_look(void);

// How many libraries have been loaded so far, and how many unloaded.
uint64_t stack_load_count(void);
uint64_t stack_unload_count(void);
