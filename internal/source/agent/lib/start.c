#include "agent.h"
#include "forks.h"

enum { MADV_WIPEONFORK = 18 };

struct process *process;
struct job *job;
bool started, wiped_on_fork;
__thread struct thread thread;

static struct job *map_job(void)
{
	int file = sys(SYS_OPENAT, AT_FDCWD, settings.job, O_RDWR | O_CLOEXEC);
	struct job *mapped = file < 0 ? NULL : map_shared(file, sizeof(*job));

	if (file >= 0)
		sys(SYS_CLOSE, file);
	return mapped;
}

void start_slowly(void)
{
	static bool starting;

	if (!SWAP_IF(starting, false, true)) {
		for (int i = 0; i < 1000 && !LOAD(started); i++)
			nap(1000000);
		return;
	}
	note_first_objects(settings.page_bytes);
	job = map_job();
	process = map_private(sizeof(*process));
	wiped_on_fork = process && !sys(SYS_MADVISE, process, sizeof(*process), MADV_WIPEONFORK);
	STORE(started, true);
}

/* Before Linux 4.14 only its PID tells a child from its parent. */
bool notice_fork(void)
{
	start();
	if (!process)
		return false;
	uint32_t pid = sys(SYS_GETPID), before = LOAD(process->pid);
	if (before && before != pid)
		memset(process, 0, sizeof(*process));
	STORE(process->pid, pid);
	return true;
}

__attribute__((constructor)) static void begin(void)
{
	start();
	hide_from_environment();
	mend_loaded_objects();
	watch_forks();
	if (settings.holds_at_start && have_process())
		hold(0);
}

__attribute__((destructor)) static void end(void)
{
	if (!have_process())
		return;
	audit(true);
	note_leaving();
	/* The tracer names stacks from the process's mappings, which are about to go. */
	if (process->loads_when_held)
		hold(0);
}
