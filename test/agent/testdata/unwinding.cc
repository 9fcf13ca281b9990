// An exception and a cancellation each leave a call through the program's callback. Then it keeps 1000 bytes.
#include "subject.h"

#include <pthread.h>

extern "C" {
int cuMemAlloc_v2(long *pointer, size_t size);
int cuMemFree_v2(long pointer);
void call_on_free(void (*callback)());
}

struct Guard {
	~Guard() { puts("the destructor ran"); }
};

static void *make_and_free(void *)
{
	Guard guard;
	long pointer;

	require(!cuMemAlloc_v2(&pointer, 7));
	cuMemFree_v2(pointer);
	return nullptr;
}

// It lies deeper than the call that was left, and so could pass for a part of that.
static __attribute__((noinline)) void keep_from_below()
{
	volatile long pointers[1024];

	require(!cuMemAlloc_v2(const_cast<long *>(pointers), 1000));
}

static void throws(char **)
{
	call_on_free([] { throw 1; });
	try {
		make_and_free(nullptr);
	} catch (int) {
		puts("caught");
	}
	keep_from_below();
}

static void cancels(char **)
{
	pthread_t thread;

	call_on_free([] { pthread_cancel(pthread_self()), pthread_testcancel(); });
	require(!pthread_create(&thread, nullptr, make_and_free, nullptr) && !pthread_join(thread, nullptr));
	keep_from_below();
}

MAIN(SCENE(throws), SCENE(cancels))
