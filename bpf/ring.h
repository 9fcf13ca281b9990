/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The one ring whose order is the order of events, and who may fill how much of it. */
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 23);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct shared_state);
} shared SEC(".maps");

const volatile __u64 ring_bytes;

/*
 * Any process may fill the ring up to CROWDED. Beyond that each gets one BURST until
 * the reader catches up, so that a flood costs only its source. The end is for exits.
 */
#define CROWDED (ring_bytes - ring_bytes / 4)
#define BURST (ring_bytes / 64)
#define FULL (ring_bytes - ring_bytes / 32)

static __always_inline struct shared_state *shared_state(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&shared, &only);
}

static __always_inline __u64 ring_backlog(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* A wake-up costs an interrupt, so there is one only when the reader has asked, or is late. */
static __always_inline __u64 wakeup_flags(__u64 backlog)
{
	struct shared_state *state = shared_state();

	if (!state || backlog < state->wake_above)
		return BPF_RB_NO_WAKEUP;
	state->wake_above = state->spill_above;
	return BPF_RB_FORCE_WAKEUP;
}

static __always_inline bool may_use_headroom(struct process_state *process, __u64 backlog, __u64 size)
{
	if (!process || backlog >= FULL)
		return false;
	if (bpf_ringbuf_query(&ring, BPF_RB_CONS_POS) >= process->burst_start) {
		process->burst_start = bpf_ringbuf_query(&ring, BPF_RB_PROD_POS);
		process->burst_bytes = 0;
	}
	if (process->burst_bytes > BURST)
		return false;
	__sync_fetch_and_add(&process->burst_bytes, size);
	return true;
}

static __always_inline void count_loss(struct process_state *process)
{
	struct shared_state *state = shared_state();

	if (!state)
		return;
	if (process)
		__sync_fetch_and_add(&process->losses.count, 1);
	else
		__sync_fetch_and_add(&state->unlisted, 1);
	__sync_fetch_and_add(&state->lost, 1);
}

static __always_inline void fill_head(struct record_head *head, enum record_type type, __u32 serial)
{
	*head = (struct record_head){ .time = bpf_ktime_get_ns(), .serial = serial, .type = type };
}
