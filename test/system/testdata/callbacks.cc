// Leaves OpenCL calls in the ways that a rewritten return address does not survive.
// Each mode prints "ok", and makes and releases buffers of 4096 bytes.
#include <CL/cl.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

static cl_context context;
static cl_device_id device;

using Destructor = void (*)(cl_mem, void *);

extern "C" __attribute__((noinline)) void release_with(Destructor destructor)
{
	cl_mem buffer = clCreateBuffer(context, 0, 4096, nullptr, nullptr);

	clSetMemObjectDestructorCallback(buffer, destructor, nullptr);
	clReleaseMemObject(buffer);
	asm volatile(""); // no tail call
}

// Two fibers yield inside their releases, and finish in the order in which they began.
static bool fibers()
{
	static ucontext_t home, fiber[2];
	static char stacks[2][1 << 20];
	static int current, finished;

	for (int i = 0; i < 2; i++) {
		getcontext(&fiber[i]);
		fiber[i].uc_stack = { stacks[i], 0, sizeof(stacks[i]) };
		fiber[i].uc_link = &home;
		makecontext(&fiber[i], [] {
			release_with([](cl_mem, void *) { swapcontext(&fiber[current], &home); });
			finished++;
		}, 0);
	}
	for (int round = 0; round < 2; round++) {
		for (current = 0; current < 2; current++)
			swapcontext(&home, &fiber[current]);
	}
	return finished == 2;
}

static bool throws()
{
	try {
		release_with([](cl_mem, void *) { throw 1; });
	} catch (int) {
		return true;
	}
	return false;
}

static bool backtraces()
{
	static bool found;

	release_with([](cl_mem, void *) {
		void *frames[64];
		Dl_info where;

		for (int i = backtrace(frames, 64); i-- > 0;)
			found |= dladdr(frames[i], &where) && where.dli_sname && !strcmp(where.dli_sname, "release_with");
	});
	return found;
}

// A thread that holds a lock is cancelled while it waits in a blocking read.
static bool cancels()
{
	static std::mutex lock;
	static std::atomic<bool> locked;
	static cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
	static cl_mem buffer = clCreateBuffer(context, 0, 4096, nullptr, nullptr);
	static cl_event never = clCreateUserEvent(context, nullptr);
	pthread_t thread;

	pthread_create(&thread, nullptr, [](void *) -> void * {
		std::lock_guard<std::mutex> guard(lock);
		char data[16];

		locked = true;
		clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof(data), data, 1, &never, nullptr);
		return nullptr;
	}, nullptr);
	while (!locked)
		usleep(1000);
	usleep(100000);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	return lock.try_lock();
}

int main(int, char **arguments)
{
	const struct {
		const char *name;
		bool (*works)();
	} modes[] = { { "fibers", fibers }, { "throw", throws }, { "backtrace", backtraces }, { "cancel", cancels } };
	cl_platform_id platform;

	// Where the probes come behind its back, the test needs them to be there.
	while (getenv("AWAIT_PROBES") && !memchr(dlsym(RTLD_DEFAULT, "clReleaseMemObject"), 0xcc, 16))
		usleep(1000);
	if (getenv("AWAIT_PROBES"))
		usleep(100000);
	clGetPlatformIDs(1, &platform, nullptr);
	clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
	context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
	for (auto mode : modes) {
		if (!strcmp(arguments[1], mode.name))
			dprintf(1, "%s\n", mode.works() ? "ok" : "harmed");
	}
	_exit(0); // the runtime is left in the middle of calls
}
