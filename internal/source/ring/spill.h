/* Moves records from a kernel's ring to our own memory. It is C so that Go's scheduler cannot pause it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spill {
	uint64_t *consumer;
	const uint64_t *producer;
	const char *ring;
	uint64_t ring_bytes;

	pthread_mutex_t lock;
	/* The reader has been given the records up to taken. Those from there to filled wait for it. */
	size_t taken, filled;
	bool closing;
	/* In the form that records.go reads. */
	char *records;
	size_t records_bytes;
};

struct batch {
	size_t start, end; /* in records */
	uint64_t position; /* in the ring, of the record that comes next */
};

/* Returns the oldest records, which stay until the next call. */
struct batch next_batch(struct spill *spill);

/* Moves records out whenever a wake-up finds that many bytes in the ring, and then writes to the doorbell. */
void keep_room(struct spill *spill, int poller, uint64_t above, int doorbell);

/* Makes keep_room return at its next wake-up. */
void stop_keeping_room(struct spill *spill);
