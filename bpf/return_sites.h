/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Probes in the caller, which see a call's result without rewriting its return address. */
#pragma once

/*
 * Other paths may lead through such a probe, as in a hot loop that seldom makes the call. Each
 * call pays for a few of those strays, and the probe is given up once too many are unpaid.
 */
#define STRAYS_FOR_EACH_CALL 4
#define MAX_STRAYS 2000

/* A forgotten one is asked for again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct return_site);
	__type(value, struct return_site_state);
} return_sites SEC(".maps");

/* Asks user space for a probe where there is none. */
__noinline bool has_return_site_probe(__u32 serial, __u64 address)
{
	struct return_site site = { .serial = serial, .address = address };
	struct return_site_state *state = bpf_map_lookup_elem(&return_sites, &site), not_yet = {};

	if (state) {
		if (state->strays)
			state->strays = state->strays > STRAYS_FOR_EACH_CALL ? state->strays - STRAYS_FOR_EACH_CALL : 0;
		return state->probed;
	}
	if (send_notice(RECORD_RETURN_SITE, listed_process(), address))
		bpf_map_update_elem(&return_sites, &site, &not_yet, BPF_NOEXIST);
	return false;
}

__noinline int count_stray(__u64 address)
{
	struct process_state *process = listed_process();
	struct return_site site = { .serial = process ? process->serial : 0, .address = address };
	struct return_site_state *state = bpf_map_lookup_elem(&return_sites, &site);

	if (state && state->probed && ++state->strays > MAX_STRAYS && send_notice(RECORD_BUSY_RETURN_SITE, process, address))
		state->probed = false;
	return 0;
}

/* The probe may lie a few instructions on, where the kernel need not single-step. */
static __always_inline __u64 returned_to(__u64 cookie, __u64 ip)
{
	return row_of(cookie) == RETURN_SITE_ROW ? ip - (cookie >> COOKIE_PAST_RETURN) : ip;
}
