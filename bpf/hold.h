/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Stops a launched command at a library that may need probes. */
#pragma once

/* The signal that was sent to hold a thread, by its ID in the observer's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, __u32);
} holds SEC(".maps");

/* In its own namespace. 0 unless the observer holds the command that it launched. */
const volatile __u32 holder_pid;

static __always_inline bool is_ours_to_hold(struct task_struct *task)
{
	return holder_pid && BPF_CORE_READ(task, ptrace) &&
	       local_number((__u64)BPF_CORE_READ(task, parent, group_leader, thread_pid)) == holder_pid;
}

/*
 * A thread under the observer's ptrace stops at any signal, before it runs the code
 * that it has mapped. These two are ignored by default, should the observer die first.
 * SIGURG comes second, because Go sends it to its own threads, and the two would merge.
 */
__noinline bool hold_thread(void)
{
	struct task_struct *task = current_task();
	__u64 blocked = BPF_CORE_READ(task, blocked.sig[0]);
	__u32 signal = blocked & 1ULL << (SIGWINCH - 1) ? SIGURG : SIGWINCH;
	__u32 tid;

	if (blocked & 1ULL << (signal - 1))
		return false;
	tid = local_number((__u64)BPF_CORE_READ(task, thread_pid));
	if (bpf_map_update_elem(&holds, &tid, &signal, BPF_ANY))
		return false;
	if (!bpf_send_signal_thread(signal))
		return true;
	bpf_map_delete_elem(&holds, &tid);
	return false;
}
