// Preloaded into a program, keeps it from starting until OpenCL's loader has its probes.
// Any tracer's probes will do, so only one may be running.
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A probe is an int3 among a function's first instructions. Those of releases come last.
enum { INT3 = 0xcc, PROBED_BYTES = 16 };

__attribute__((constructor)) static void await_probes(void)
{
	unsetenv("LD_PRELOAD");
	while (!memchr(clReleaseMemObject, INT3, PROBED_BYTES))
		usleep(1000);
}
