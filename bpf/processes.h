/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Which processes are watched, and who they are. */
#pragma once

#define MAX_PROCESSES 65536
#define MAX_PID_LEVELS 32

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u64);
	__type(value, struct process_state);
} processes SEC(".maps");

/* The host PIDs to watch, when not all are. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

/* By serial. It is apart from the table of processes, where user space cannot write without a race. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u32);
} marks SEC(".maps");

const volatile bool only_targets;
const volatile __u32 observer_pid_namespace;

static __always_inline __u32 current_pid(void)
{
	return bpf_get_current_pid_tgid() >> 32;
}

static __always_inline bool is_watched(__u32 pid)
{
	return !only_targets || bpf_map_lookup_elem(&targets, &pid);
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) + level * bpf_core_type_size(struct upid);
}

/* The number that the observer's /proc has for a struct pid, or 0. Global, so it is verified once. */
__noinline __u32 local_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *number = pid_at_level(pid, level);

		if (BPF_CORE_READ(number, ns, ns.inum) == observer_pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline struct process_ids ids_of(struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	return (struct process_ids){
		.host_pid = BPF_CORE_READ(task, tgid),
		.local_pid = local_number((__u64)BPF_CORE_READ(leader, thread_pid)),
		.uid = BPF_CORE_READ(task, real_cred, uid.val),
		.forked = !!(BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC),
		.start_time = BPF_CORE_READ(leader, start_time),
	};
}

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct process_state *listed_process(void)
{
	__u64 key = current_pid();

	return bpf_map_lookup_elem(&processes, &key);
}

static __always_inline bool has_mark(const struct process_state *process, enum mark wanted)
{
	__u32 *mark = process ? bpf_map_lookup_elem(&marks, &process->serial) : NULL;

	return mark && *mark == wanted;
}

/* Finds or adds a task's process. */
static __always_inline struct process_state *list_process(struct task_struct *task, __u32 flags)
{
	struct process_state fresh = { .ids = ids_of(task), .flags = flags };
	__u64 key = fresh.ids.host_pid;
	struct process_state *process = bpf_map_lookup_elem(&processes, &key);
	struct shared_state *state = shared_state();

	if (!state || (process && process->ids.start_time == fresh.ids.start_time))
		return process;
	fresh.serial = __sync_fetch_and_add(&state->last_serial, 1) + 1;
	/* An entry with another start time is left from an earlier owner of the PID. */
	bpf_map_update_elem(&processes, &key, &fresh, process ? BPF_EXIST : BPF_NOEXIST);
	return bpf_map_lookup_elem(&processes, &key);
}

static __always_inline void read_cgroup_names(struct cgroup *cgroup, __u8 names[CGROUP_LEVELS][CGROUP_NAME_BYTES])
{
	for (int level = 0; level < CGROUP_LEVELS; level++) {
		/* A failed read, as beyond the root, leaves an empty name. */
		bpf_probe_read_kernel_str(names[level], CGROUP_NAME_BYTES, BPF_CORE_READ(cgroup, kn, name));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
}

static __always_inline struct cgroup *memory_cgroup(struct css_set *set)
{
	struct cgroup_subsys_state *state = NULL;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return NULL;
	bpf_probe_read_kernel(&state, sizeof(state),
			      (void *)set + bpf_core_field_offset(struct css_set, subsys) +
				      sizeof(state) * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	return BPF_CORE_READ(state, cgroup);
}

static __always_inline void read_ancestors(struct task_struct *task, __u32 *ancestors)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		task = BPF_CORE_READ(task, real_parent);
		ancestors[i] = BPF_CORE_READ(task, tgid);
		if (!ancestors[i])
			return;
	}
}

/* Read here and not from /proc, because the process may be gone before anyone looks. */
static __always_inline void describe_current(struct process_record *record)
{
	struct task_struct *task = current_task();
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	__u64 arguments = BPF_CORE_READ(task, mm, arg_start);
	__u64 size = BPF_CORE_READ(task, mm, arg_end) - arguments;

	record->start_boottime = BPF_CORE_READ(leader, start_boottime);
	record->inner_pid = BPF_CORE_READ(innermost, nr);
	read_ancestors(task, record->ancestors);
	BPF_CORE_READ_STR_INTO(&record->name, leader, comm);
	if (size > COMMAND_BYTES)
		size = COMMAND_BYTES;
	record->command_size = bpf_probe_read_user(record->command, size, (void *)arguments) ? 0 : size;
	read_cgroup_names(BPF_CORE_READ(set, dfl_cgrp), record->cgroups[0]);
	read_cgroup_names(memory_cgroup(set), record->cgroups[1]);
}

/*
 * Returns the serial of the current process once user space has been told of it, or
 * counts a loss and returns 0. Threads that race each announce it, so that none has
 * a record ahead of the announcement.
 */
__noinline __u32 announce_process(enum record_flag occasion)
{
	struct process_state *process = list_process(current_task(), 0);
	struct process_record *record = NULL;

	if (process && occasion == FIRST_CALL)
		process->losses.called = true;
	if (process && process->flags & (occasion | FIRST_CALL))
		return process->serial;
	if (process && ring_backlog() < FULL)
		record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		count_loss(process);
		return 0;
	}
	fill_head(&record->head, RECORD_PROCESS, process->serial);
	record->head.flags = process->flags | occasion;
	record->ids = ids_of(current_task());
	describe_current(record);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	__sync_fetch_and_or(&process->flags, occasion);
	return process->serial;
}
