#include "gpu.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

void vendor_call(void (*back)(size_t), size_t size);

static cl_context context;

KEEP static void allocate(size_t size)
{
	LEAK(size); // @allocate
}

static inline __attribute__((always_inline)) void inner_inlined(size_t size)
{
	allocate(size); // @inner_inlined
}

static inline __attribute__((always_inline)) void outer_inlined(size_t size)
{
	inner_inlined(size); // @outer_inlined
}

KEEP static void with_inlining(void)
{
	outer_inlined(1002); // @with_inlining
	STAY();
}

// Its frame is found through rbp, and most of its pages are never touched.
KEEP static void with_alloca(size_t bytes, size_t size)
{
	char *volatile room = alloca(bytes);
	if (bytes > 16384)
		madvise((void *)((size_t)room + 4096 & -4096), bytes - 8192, MADV_DONTNEED);
	allocate(size); // @with_alloca
	STAY();
}

KEEP static void on_signal(int signal)
{
	allocate(1004); // @on_signal
	STAY();
}

KEEP static void *worker(void *unused)
{
	for (int i = 0; i < 50; i++)
		allocate(1005); // @worker
	return NULL;
}

KEEP static void recurse(int depth, size_t size)
{
	volatile char padding[1000];
	padding[0] = padding[999] = 0;
	if (depth)
		recurse(depth - 1, size); // @recurse
	else
		allocate(size); // @bottom
	STAY();
}

// Like a JIT compiler's code, this has no unwind information.
void without_rules(void (*back)(size_t), size_t size);
__asm__(".text\n.type without_rules, @function\nwithout_rules:\n"
	"push %rbp\nmov %rdi, %rax\nmov %rsi, %rdi\ncall *%rax\npop %rbp\nret\n"
	".size without_rules, . - without_rules");

// The twins reach allocate at the same stack pointer, and differ only 40 KiB further out.
KEEP static void left_twin(void)
{
	recurse(40, 1009); // @left_twin
	STAY();
}

KEEP static void right_twin(void)
{
	recurse(40, 1010); // @right_twin
	STAY();
}

int main(void)
{
	pthread_t threads[4];

	context = open_context();
	allocate(1001); // @plain
	with_inlining(); // @inlining
	with_alloca(60000, 1003); // @alloca
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1); // @raise
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	vendor_call(allocate, 1006); // @vendor
	recurse(300, 1007);
	without_rules(allocate, 1008);
	for (int i = 0; i < 300; i++) {
		left_twin(); // @left
		right_twin(); // @right
		usleep(500); // so that most rounds are recognised in the probe
	}
	return 0;
}
