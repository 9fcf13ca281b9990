/* Gives the code that takes stacks what it needs: memory for each thread, and the ring. */
#include "../../../../bpf/stack_agent.h"
#include "agent.h"

#define SAMPLE_TOKEN 0x80000000

/* Forked children keep it. Only the parts in use take memory. */
static char *scratches;

/* Nothing tells us of a thread's end, so a new thread takes over from one that has gone. */
static void *claim_scratch(void)
{
	size_t bytes = (stack_scratch_bytes() + 63) & -64;

	if (!LOAD(scratches)) {
		char *fresh = map_private(MAX_THREADS * bytes);

		if (!fresh)
			return NULL;
		if (!SWAP_IF(scratches, NULL, fresh))
			sys(SYS_MUNMAP, fresh, MAX_THREADS * bytes);
	}
	for (size_t i = 0; i < MAX_THREADS; i++) {
		uint32_t owner = LOAD(process->scratch_owners[i]);

		if ((!owner || owner == thread.id || sys(SYS_TGKILL, process->pid, owner, 0) == -ESRCH) &&
		    SWAP_IF(process->scratch_owners[i], owner, thread.id))
			return memset(scratches + i * bytes, 0, bytes);
	}
	return NULL;
}

uint32_t take_stack(uint64_t ip, uint64_t sp, uint64_t fp, uint64_t size)
{
	uint32_t token = 0;

	if (thread.taking_stack || !process->stack_area)
		return 0;
	thread.taking_stack = true;
	if (likely(thread.scratch) || (thread.scratch = claim_scratch()))
		token = stack_take(process->stack_area, thread.scratch, process->serial, thread.id, ip, sp, fp, size);
	thread.taking_stack = false;
	if (unlikely(token & SAMPLE_TOKEN))
		wake_observer(); /* the sooner it learns this stack, the fewer copies are sent */
	return token;
}

void note_code_unloaded(void)
{
	if (have_process() && LOAD(process->link_state) == LINKED && process->stack_area)
		stack_code_changed(process->stack_area, process->serial);
}

bool stack_emit(const void *record, size_t bytes)
{
	void *payload = reserve(bytes);

	if (payload)
		commit(memcpy(payload, record, bytes), RECORD_STACK);
	return payload;
}

void stack_wait_for_look(void)
{
	wait_for_look();
}

uint64_t stack_load_count(void)
{
	return load_count();
}

uint64_t stack_unload_count(void)
{
	return unload_count();
}
