#include "spill.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/* Small enough to stay in the cache. Probes on every processor read our position, so it is written once for each. */
#define BATCH_BYTES (64 << 10)
#define RESIDENT_BYTES (2 * BATCH_BYTES)
#define NAP_MICROSECONDS 1000

#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)

/* Stops at a record that a probe is still writing. It needs the lock. */
static bool move_batch(struct spill *spill)
{
	uint64_t first = *spill->consumer, position = first, end = LOAD(spill->producer);

	while (position < end && position - first < BATCH_BYTES) {
		const char *record = spill->ring + (position & (spill->ring_bytes - 1));
		uint32_t header = LOAD((const uint32_t *)record);
		uint64_t size = header & ~BPF_RINGBUF_DISCARD_BIT, whole = BPF_RINGBUF_HDR_SZ + ((size + 7) & -8);

		if (header & BPF_RINGBUF_BUSY_BIT || whole > spill->records_bytes - spill->filled)
			break;
		if (!(header & BPF_RINGBUF_DISCARD_BIT)) {
			memcpy(spill->records + spill->filled, &size, sizeof(size));
			memcpy(spill->records + spill->filled + sizeof(size), record + BPF_RINGBUF_HDR_SZ, size);
			spill->filled += whole;
		}
		position += whole;
	}
	__atomic_store_n(spill->consumer, position, __ATOMIC_RELEASE);
	return position != first;
}

struct batch next_batch(struct spill *spill)
{
	pthread_mutex_lock(&spill->lock);
	if (spill->taken == spill->filled) {
		if (spill->filled > RESIDENT_BYTES)
			madvise(spill->records + RESIDENT_BYTES, spill->filled - RESIDENT_BYTES, MADV_DONTNEED);
		spill->taken = spill->filled = 0;
		move_batch(spill);
	}
	struct batch batch = { spill->taken, spill->filled, *spill->consumer };
	spill->taken = spill->filled;
	pthread_mutex_unlock(&spill->lock);
	return batch;
}

static void move_all(struct spill *spill)
{
	uint64_t end = LOAD(spill->producer);

	for (bool more = true; more;) {
		pthread_mutex_lock(&spill->lock);
		more = move_batch(spill) && *spill->consumer < end;
		pthread_mutex_unlock(&spill->lock);
	}
}

void keep_room(struct spill *spill, int poller, uint64_t above, int doorbell)
{
	while (!LOAD(&spill->closing)) {
		uint64_t consumed = LOAD(spill->consumer);

		if (LOAD(spill->producer) - consumed < above) {
			epoll_wait(poller, &(struct epoll_event){ 0 }, 1, -1);
			continue;
		}
		move_all(spill);
		/* The reader's own wake-up is void now that the ring is empty. */
		eventfd_write(doorbell, 1);
		/* A probe that was preempted in the middle of a record may need this processor. */
		usleep(NAP_MICROSECONDS);
	}
}

void stop_keeping_room(struct spill *spill)
{
	__atomic_store_n(&spill->closing, true, __ATOMIC_RELEASE);
}
