/* Writes to the process's ring. The observer has it mapped too, so a crash loses nothing. */
#include "agent.h"

#define POSITION_MASK ((1ULL << POSITION_BITS) - 1)
#define PREFETCH_BYTES 512
#define NAP_NANOSECONDS 50000
/* Counted in naps, so that the time for which the whole job was stopped does not count. */
#define NAPS_BEFORE_SUSPICION 1000
#define NAPS_BEFORE_GIVING_UP 100000

void wake_observer(void)
{
	if (job && __atomic_load_n(&job->asleep, __ATOMIC_SEQ_CST) && __atomic_exchange_n(&job->asleep, 0, __ATOMIC_SEQ_CST))
		sys(SYS_FUTEX, &job->asleep, FUTEX_WAKE, 1);
}

static bool observer_has_gone(long naps)
{
	return (job && LOAD(job->closed)) || naps == NAPS_BEFORE_GIVING_UP ||
	       (naps >= NAPS_BEFORE_SUSPICION && sys(SYS_KILL, settings.observer_pid, 0) == -ESRCH);
}

/* Waits only for an observer that is making progress, and for one that is not only once. */
static bool wait_for_tail(uint64_t wanted)
{
	uint64_t tail, before = -1;

	for (long naps = 0; (tail = LOAD(process->ring->tail)) < wanted; naps++, before = tail) {
		if (tail != before)
			naps = 0;
		if (LOAD(process->stalled_at) == tail + 1 || observer_has_gone(naps)) {
			STORE(process->stalled_at, tail + 1);
			return false;
		}
		wake_observer();
		nap(NAP_NANOSECONDS);
	}
	STORE(process->known_tail, tail);
	return true;
}

static struct record *record_at(uint64_t position)
{
	return (void *)((char *)process->ring + RING_HEADER_BYTES + (position & (process->ring_bytes - 1)));
}

/* The time is read between seeing the head and moving it, so a ring is in order of time. */
void *reserve(size_t payload_bytes)
{
	struct ring *ring = process->ring;
	uint64_t capacity = process->ring_bytes, size = (sizeof(struct record) + payload_bytes + 15) & -16;

	for (;;) {
		uint64_t head = LOAD(ring->head), position = head & POSITION_MASK;
		uint64_t left = capacity - (position & (capacity - 1)), padding = left < size ? left : 0;
		uint64_t end = position + padding + size;

		if (unlikely(end > LOAD(process->known_tail) + capacity)) {
			if (wait_for_tail(end - capacity))
				continue;
			__atomic_add_fetch(&ring->lost, 1, __ATOMIC_RELAXED);
			return NULL;
		}
		uint64_t time = now();
		if (!SWAP_IF(ring->head, head, head + padding + size))
			continue;
		if (unlikely(padding)) {
			STORE(record_at(position)->size, padding);
			STORE(record_at(position)->kind, RECORD_PADDING);
		}
		if (unlikely((position ^ end) >= capacity / 8))
			wake_observer();
		/* The observer zeroed what lies ahead, so it is in another core's cache. */
		__builtin_prefetch(record_at(end + PREFETCH_BYTES), 1);
		__builtin_prefetch(record_at(end + PREFETCH_BYTES + 64), 1);
		struct record *record = record_at(position + padding);
		STORE(record->size, size);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		record->payload_bytes = payload_bytes;
		record->time = thread.last_time = time;
		return record + 1;
	}
}

void commit(void *payload, enum record_kind kind)
{
	STORE(((struct record *)payload - 1)->kind, kind);
}

void wait_for_look(void)
{
	void *payload = reserve(0);

	if (payload) {
		commit(payload, RECORD_LOOK);
		wait_for_tail(LOAD(process->ring->head) & POSITION_MASK);
	}
}

/* A child of vfork has its parent's memory, but is not its parent. */
void note_leaving(void)
{
	if (process && LOAD(process->link_state) == LINKED && process->pid == sys(SYS_GETPID))
		STORE(process->ring->leaving_since, now());
}
