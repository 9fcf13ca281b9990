/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Fork, exec and exit. Their records may use the whole ring. */
#pragma once

static __always_inline bool send_lifecycle(struct lifecycle_record *record, const struct process_state *process)
{
	/* Links must follow a process at once; for the books alone there is no hurry. */
	__u64 flags = only_targets || has_mark(process, HAS_PROBES) ? BPF_RB_FORCE_WAKEUP : wakeup_flags(ring_backlog());

	return !bpf_ringbuf_output(&ring, record, sizeof(*record), flags);
}

/* Ends the current process's image, if user space knows of it or follows it. */
__noinline int end_image(enum record_type type, bool is_target)
{
	struct process_state *process = listed_process(), ended = {};
	struct shared_state *state = shared_state();
	struct lifecycle_record record = {};
	__u64 key = current_pid();

	if (process) {
		ended = *process;
		/* Of threads that exit together, only one succeeds here. */
		if (bpf_map_delete_elem(&processes, &key))
			return 0;
	} else if (!is_target) {
		return 0;
	}
	fill_head(&record.head, type, ended.serial);
	record.ids = ids_of(current_task());
	record.losses = ended.losses;
	if (send_lifecycle(&record, &ended) || !ended.serial || !state)
		return 0;
	key = ENDED_KEY + ended.serial;
	bpf_map_update_elem(&processes, &key, &ended, BPF_ANY);
	__sync_fetch_and_add(&state->lost, 1);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int process_forked(__u64 *parent_and_child)
{
	struct task_struct *child = (struct task_struct *)parent_and_child[1];
	struct process_state *parent, *heir = NULL;
	struct lifecycle_record record = {};
	__u32 child_pid = child->tgid;
	__u8 yes = true;

	record.parent_pid = current_pid();
	if (child_pid == record.parent_pid || !is_watched(record.parent_pid))
		return 0;
	parent = listed_process();
	if (!only_targets && !parent)
		return 0;
	/* The child of a vfork is on its way to an exec. */
	if (parent && BPF_CORE_READ(child, mm) != bpf_get_current_task_btf()->mm)
		heir = list_process(child, INHERITS);
	fill_head(&record.head, RECORD_FORK, parent ? parent->serial : 0);
	record.ids = ids_of(child);
	record.child_serial = heir ? heir->serial : 0;
	if (only_targets) {
		if (bpf_map_update_elem(&targets, &child_pid, &yes, BPF_ANY) || !send_lifecycle(&record, parent))
			count_loss(heir ?: parent);
	} else if ((ring_backlog() >= CROWDED || !send_lifecycle(&record, parent)) && heir) {
		count_loss(heir);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int process_executed(void *unused)
{
	struct task_struct *task = current_task();

	if (!is_watched(current_pid()))
		return 0;
	if (listed_process()) {
		bpf_task_storage_delete(&threads, bpf_get_current_task_btf());
		bpf_task_storage_delete(&scratches, bpf_get_current_task_btf());
	}
	end_image(RECORD_EXEC, only_targets);
	report_mapping((__u64)BPF_CORE_READ(task, mm, exe_file));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exited(void *unused)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_state *process;
	__u32 pid = task->tgid;

	if (task->signal->live.counter == 0) {
		end_image(RECORD_EXIT, only_targets && !bpf_map_delete_elem(&targets, &pid));
		return 0;
	}
	process = listed_process();
	if (!process)
		return 0;
	if (task->signal->flags & SIGNAL_GROUP_EXIT || task->signal->group_exec_task)
		__sync_fetch_and_or(&process->flags, ENDING);
	else if (task->pid == pid && !send_notice(RECORD_LEADER_EXIT, process, 0)) /* a link is tied to the main thread */
		count_loss(process);
	return 0;
}
