// Call stacks.
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} stack_ring SEC(".maps");

struct stack_thread {
	__u64 unused;
};

static __always_inline void stack_note_mapping(__u32 process, __u64 start, __u64 length)
{
}

static __always_inline __u32 capture_stack(struct stack_thread *scratch, __u32 process, __u64 ip, __u64 sp, __u64 bp, __u64 size)
{
	return 0;
}
