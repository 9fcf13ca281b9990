// A test program's own account of its memory, in the shape of the JSON report.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

#define EXPECT(status, call)                                                                 \
	do {                                                                                 \
		int result_ = (call);                                                        \
		if (result_ != (status)) {                                                   \
			fprintf(stderr, "%s:%d: %s: %d\n", __FILE__, __LINE__, #call, result_); \
			exit(1);                                                             \
		}                                                                            \
	} while (0)
#define MUST(call) EXPECT(0, call)

enum account { DEVICE, MANAGED, HOST, MEMORY, ACCOUNTS };

static struct usage {
	size_t outstanding, peak, allocated, allocations, frees;
} book[ACCOUNTS];

static inline void book_add(enum account account, size_t size)
{
	struct usage *usage = &book[account];
	usage->allocations++;
	usage->allocated += size;
	usage->outstanding += size;
	if (usage->outstanding > usage->peak)
		usage->peak = usage->outstanding;
	if (account == DEVICE || account == MANAGED)
		book_add(MEMORY, size);
}

static inline void book_remove(enum account account, size_t size)
{
	book[account].frees++;
	book[account].outstanding -= size;
	if (account == DEVICE || account == MANAGED)
		book_remove(MEMORY, size);
}

static inline void book_print(void)
{
	const char *names[] = {"device", "managed", "host", "memory"};
	for (int i = 0; i < ACCOUNTS; i++)
		printf("%s\"%s\": {\"outstanding_bytes\": %zu, \"peak_bytes\": %zu, \"allocated_bytes\": %zu, "
		       "\"freed_bytes\": %zu, \"allocations\": %zu, \"frees\": %zu}",
		       i ? ", " : "{", names[i], book[i].outstanding, book[i].peak, book[i].allocated,
		       book[i].allocated - book[i].outstanding, book[i].allocations, book[i].frees);
	puts("}");
}
