/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Which calls have their stacks taken. apis.StackPolicy gives the rules. */
#pragma once

#define RELEASE_STACK_EVERY_NS 2000000ULL
#define RELEASE_STACK_BURST 64
#define SHORTEST_SAMPLED_RUN 8

const volatile bool take_stacks;

/* Apart from a thread's frames, so that a failure to get this much never costs a call. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct stack_thread);
} scratches SEC(".maps");

struct caller {
	__u64 ip, sp, frame_pointer;
};

/* Returns the address that the kernel has replaced by its trampoline in a pending call, or 0. */
__noinline __u64 replaced_return_address(__u64 entry_sp)
{
	struct task_struct *task = current_task();
	struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);

	for (int i = 0; i < 2 * MAX_NESTING && pending; i++) {
		if (BPF_CORE_READ(pending, stack) == entry_sp)
			return BPF_CORE_READ(pending, orig_ret_vaddr);
		pending = BPF_CORE_READ(pending, next);
	}
	return 0;
}

/* No walk gets past a trampoline. So a call within one that has a return probe takes that one's caller. */
__noinline int skip_trampolines(struct thread *thread, struct caller *caller)
{
	for (__u32 i = 0; thread && caller && i < MAX_NESTING && i < thread->depth; i++) {
		struct frame *outer = frame_at(thread, i);
		__u64 ip = outer->follow == BY_RETURN_PROBE ? replaced_return_address(outer->sp) : 0;

		if (ip) {
			*caller = (struct caller){ ip, CALLER_SP(outer->sp), outer->frame_pointer };
			break;
		}
	}
	return 0;
}

static __always_inline __u32 stack_token(struct thread *thread, const struct frame *frame, __u64 ip, __u32 outer_calls)
{
	struct caller caller = { ip, CALLER_SP(frame->sp), frame->frame_pointer };
	__u64 size = frame->record.head.flags & CALL_FAILED ? ~0ULL : frame->size;
	struct stack_thread *scratch;

	if (!take_stacks)
		return 0;
	if (outer_calls)
		skip_trampolines(thread, &caller);
	scratch = bpf_task_storage_get(&scratches, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return scratch ? capture_stack(scratch, thread->serial, caller.ip, caller.sp, caller.frame_pointer, size) : 0;
}

static __always_inline __u8 stack_policy_of(const struct thread *thread, const struct hook *hook)
{
	if (hook->stack_if_arg && (argument(thread, hook->stack_if_arg) & hook->stack_if_mask) != hook->stack_if_equal)
		return RELEASE_STACK;
	return hook->stack;
}

/* Reports whether a call is of those that always have their stack. It ends a run of releases. */
static __always_inline bool notes_creation(struct thread *thread, const struct frame *frame, const struct hook *hook)
{
	if (frame->stack == NO_STACK || frame->stack == RELEASE_STACK)
		return false;
	if (hook->stack_only_if_made && !frame->record.values[0] && !(frame->record.head.flags & CALL_FAILED))
		return false;
	thread->has_retained |= frame->stack == RETAIN_STACK;
	thread->releases_in_a_row = 0;
	return true;
}

static __always_inline bool samples_release(struct thread *thread)
{
	__u32 run = ++thread->releases_in_a_row;
	__u64 now, paid_until = thread->releases_paid_until;

	if (thread->has_retained || (run >= SHORTEST_SAMPLED_RUN && !(run & (run - 1))))
		return true;
	now = bpf_ktime_get_ns();
	if (paid_until > now + (RELEASE_STACK_BURST - 1) * RELEASE_STACK_EVERY_NS)
		return false;
	thread->releases_paid_until = (paid_until > now ? paid_until : now) + RELEASE_STACK_EVERY_NS;
	return true;
}
