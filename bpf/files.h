/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Notices the files that processes map code from. */
#pragma once

#define MAX_PATH_STEPS 64
/* The top bit of i_ctime_nsec is a flag since 6.13. */
#define NANOSECONDS_MASK 0x7fffffff

/* Files that user space has found to hold no runtime. Their addresses are left out. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, struct file_key);
	__type(value, __u8);
} irrelevant SEC(".maps");

static __always_inline __u64 change_time(struct inode *inode)
{
	struct inode___6_6 *inode_6_6 = (void *)inode;
	struct inode___6_1 *inode_6_1 = (void *)inode;

	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) << 32 | (BPF_CORE_READ(inode, i_ctime_nsec) & NANOSECONDS_MASK);
	if (bpf_core_field_exists(inode_6_6->__i_ctime))
		return BPF_CORE_READ(inode_6_6, __i_ctime.tv_sec) << 32 | BPF_CORE_READ(inode_6_6, __i_ctime.tv_nsec);
	return BPF_CORE_READ(inode_6_1, i_ctime.tv_sec) << 32 | BPF_CORE_READ(inode_6_1, i_ctime.tv_nsec);
}

static __always_inline struct file_key key_of(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return (struct file_key){
		.address = (__u64)inode,
		.inode = BPF_CORE_READ(inode, i_ino),
		.size = BPF_CORE_READ(inode, i_size),
		.changed = change_time(inode),
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
	};
}

static __always_inline struct file *open_file(__u32 fd)
{
	struct task_struct *task = current_task();
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

struct path_walk {
	__u64 mount, dentry, root_mount, root_dentry;
};

/* Takes one step towards the process's root. Returns false at the end. */
__noinline bool walk_up(struct path_walk *walk, struct mapping_record *record)
{
	struct dentry *dentry;
	struct mount *mount;
	__u64 used;
	long size;

	if (!walk || !record)
		return false;
	if (walk->mount == walk->root_mount && walk->dentry == walk->root_dentry) {
		record->head.flags |= WHOLE_PATH;
		return false;
	}
	dentry = (struct dentry *)walk->dentry;
	mount = (void *)walk->mount - bpf_core_field_offset(struct mount, mnt);
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent) + bpf_core_field_offset(struct mount, mnt);
		return true;
	}
	used = record->path_size;
	if (used >= PATH_BYTES)
		return false;
	size = bpf_probe_read_kernel_str(record->path + used, NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
	if (size <= 0)
		return false;
	record->path_size = used + size;
	walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return walk->dentry != (__u64)dentry;
}

/* bpf_d_path is not allowed in a tracepoint. */
static __always_inline void read_path(struct file *file, struct mapping_record *record)
{
	struct task_struct *task = current_task();
	struct path_walk walk = {
		.mount = (__u64)BPF_CORE_READ(file, f_path.mnt),
		.dentry = (__u64)BPF_CORE_READ(file, f_path.dentry),
		.root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt),
		.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry),
	};

	record->path_size = 0;
	for (int step = 0; step < MAX_PATH_STEPS && walk_up(&walk, record); step++)
		;
}

__noinline int report_mapping(__u64 address)
{
	struct file *file = (struct file *)address;
	struct mapping_record *record = NULL;
	struct process_state *process;
	struct file_key key = key_of(file), contents = key;
	__u64 backlog;
	__u32 serial;

	contents.address = 0;
	if (!file || bpf_map_lookup_elem(&irrelevant, &contents))
		return 0;
	serial = announce_process(FIRST_MAPPING);
	process = listed_process();
	if (!serial || !process)
		return 0;
	backlog = ring_backlog();
	if (backlog < CROWDED || may_use_headroom(process, backlog, sizeof(*record)))
		record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		count_loss(process);
		return 0;
	}
	fill_head(&record->head, RECORD_MAPPING, serial);
	record->ids = process->ids;
	record->file = key;
	read_path(file, record);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return 0;
}

static __always_inline void notice_mapping(struct pt_regs *regs)
{
	struct process_state *process;

	if (SYSCALL_NUMBER(regs) != NR_MMAP || MMAP_FLAGS(regs) & MAP_ANONYMOUS || !is_watched(current_pid()))
		return;
	process = listed_process();
	/* An emulator maps its guest's code as data. */
	if (!(MMAP_PROT(regs) & PROT_EXEC) && !has_mark(process, EMULATES))
		return;
	if (process && take_stacks)
		stack_note_mapping(process->serial, MMAP_FLAGS(regs) & MAP_FIXED ? MMAP_ADDRESS(regs) : 0, MMAP_LENGTH(regs));
	report_mapping((__u64)open_file(MMAP_FD(regs)));
}

/* The cheapest place that sees every mmap and needs neither kprobes nor fentry. */
SEC("tp_btf/mmap_lock_released")
int address_space_unlocked(__u64 *memory)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if ((__u64)task->mm != *memory) {
		__u64 address = 0; /* a number, since a global function takes no kernel pointer */

		bpf_probe_read_kernel(&address, sizeof(address), memory);
		return notice_debugger(address);
	}
	/* A thread gets this at its first breakpoint, where the kernel also maps the page of its trampoline. */
	if (task->utask)
		notice_unseen_call();
	notice_mapping((struct pt_regs *)bpf_task_pt_regs(task));
	return 0;
}

SEC("iter/task_vma")
int list_mapped_files(struct bpf_iter__task_vma *context)
{
	struct vm_area_struct *vma = context->vma;
	struct task_struct *task = context->task;
	struct process_state *process;
	struct mapped_file mapped;
	__u64 pid;

	if (!task || !vma || !(vma->vm_flags & VM_EXEC) || !vma->vm_file)
		return 0;
	mapped = (struct mapped_file){
		.ids = ids_of(task),
		.file = key_of(vma->vm_file),
		.start = vma->vm_start,
		.end = vma->vm_end,
		.local_tid = local_number((__u64)BPF_CORE_READ(task, thread_pid)),
	};
	pid = mapped.ids.host_pid;
	process = bpf_map_lookup_elem(&processes, &pid);
	if (process && process->ids.start_time == mapped.ids.start_time)
		mapped.serial = process->serial;
	else if (!BPF_CORE_READ(task, signal, live.counter))
		return 0; /* its exit has been reported */
	bpf_seq_write(context->meta->seq, &mapped, sizeof(mapped));
	return 0;
}

static long note_real_file(struct task_struct *task, struct vm_area_struct *vma, void *unused)
{
	struct shared_state *state = shared_state();

	if (state)
		state->real = key_of(BPF_CORE_READ(vma, vm_file));
	return 0;
}

/*
 * Run by the observer on a descriptor and a mapping of its own. Only the mapping
 * leads to the inode beneath an overlay, which is the one that probes bind to.
 */
SEC("raw_tp")
int identify_file(__u64 *fd_and_address)
{
	struct shared_state *state = shared_state();

	if (!state)
		return -1;
	state->opened = key_of(open_file(fd_and_address[0]));
	return bpf_find_vma(bpf_get_current_task_btf(), fd_and_address[1], note_real_file, NULL, 0);
}
