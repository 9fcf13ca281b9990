/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Tells user space at once that a process needs other probes than it has. */
#pragma once

#define PTRACE_NOTICE_EVERY_NS 50000000

static __always_inline bool send_notice(enum record_type type, struct process_state *process, __u64 address)
{
	struct notice_record record = { .address = address };

	if (!process || ring_backlog() >= FULL)
		return false;
	fill_head(&record.head, type, process->serial);
	return !bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* Says, once, that a forked child has made a call before any that we saw. */
__noinline int notice_unseen_call(void)
{
	struct process_state *process = listed_process();

	if (!process || (process->flags & (INHERITS | FIRST_CALL | UNSEEN_CALL)) != INHERITS)
		return 0;
	__sync_fetch_and_or(&process->flags, UNSEEN_CALL);
	if (announce_process(FIRST_MAPPING) && !send_notice(RECORD_UNSEEN_CALL, process, 0))
		count_loss(process);
	return 0;
}

/*
 * Stands in for an idle child's probes. It lies on another instruction than those, since
 * the kernel goes through all the links of an instruction at each call of any process.
 */
SEC("uprobe")
int tripwire(struct pt_regs *regs)
{
	struct process_state *process = listed_process();

	if (process && is_link_of(bpf_get_attach_cookie(regs), process->serial) && !(process->flags & TRIPPED) &&
	    announce_process(FIRST_MAPPING) && send_notice(RECORD_UNSEEN_CALL, process, 0))
		__sync_fetch_and_or(&process->flags, TRIPPED);
	return 0;
}

/* A debugger reads a process's memory before it sets any breakpoint. */
__noinline int notice_debugger(__u64 address)
{
	struct mm_struct *memory = (struct mm_struct *)address;
	struct process_state *process;
	struct task_struct *owner;
	__u64 pid, now;

	if (!bpf_core_field_exists(memory->owner))
		return 0;
	owner = BPF_CORE_READ(memory, owner);
	if (!BPF_CORE_READ(owner, ptrace))
		return 0;
	pid = BPF_CORE_READ(owner, tgid);
	process = bpf_map_lookup_elem(&processes, &pid);
	now = bpf_ktime_get_ns();
	if (has_mark(process, HAS_PROBES) && now - process->last_ptraced >= PTRACE_NOTICE_EVERY_NS) {
		process->last_ptraced = now;
		send_notice(RECORD_PTRACED, process, 0);
	}
	return 0;
}
