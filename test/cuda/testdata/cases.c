// Leaks and oddities that people had, one for each argument. They run on the double
// and on NVIDIA's driver. A comment that starts with "guilty" marks a line to be found.
#include <cuda.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "book.h"

static void use_device(CUdevice device)
{
	CUcontext context;
	CUuuid uuid;
	MUST(cuInit(0));
	MUST(cuDeviceGetUuid(&uuid, device));
	MUST(cuDevicePrimaryCtxRetain(&context, device));
	MUST(cuCtxSetCurrent(context));
}

static void pause_for_test(const char *word)
{
	puts(word);
	fflush(stdout);
	while (getchar() != '\n' && !feof(stdin))
		;
}

static CUgraph capture_fills(CUstream stream, CUdeviceptr buffer, int count)
{
	CUgraph graph;
	MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	for (int i = 0; i < count; i++)
		MUST(cuMemsetD8Async(buffer, i, 1024, stream));
	MUST(cuStreamEndCapture(stream, &graph));
	return graph;
}

static void leak_graphs(int rounds)
{
	CUstream stream;
	CUdeviceptr buffer;
	use_device(0);
	MUST(cuStreamCreate(&stream, 0));
	MUST(cuMemAlloc(&buffer, MiB));
	for (int i = 0; i < rounds; i++) {
		CUgraphExec runnable;
		CUgraph graph = capture_fills(stream, buffer, 500);
		MUST(cuGraphInstantiate(&runnable, graph, 0)); // guilty of graphs
		MUST(cuGraphLaunch(runnable, stream));
		MUST(cuStreamSynchronize(stream));
		MUST(cuGraphDestroy(graph));
		usleep(25000);
	}
	MUST(cuMemFree(buffer));
}

// Of three allocations, only those before and after the capture happen when called.
static void allocate_in_capture(void)
{
	CUstream stream;
	CUdeviceptr before, during, after;
	CUgraph graph;
	use_device(0);
	MUST(cuStreamCreate(&stream, 0));
	MUST(cuMemAllocAsync(&before, MiB, stream));
	MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	MUST(cuMemAllocAsync(&during, 64 * MiB, stream));
	MUST(cuMemFreeAsync(during, stream));
	MUST(cuStreamEndCapture(stream, &graph));
	MUST(cuMemAllocAsync(&after, 2 * MiB, stream));
}

// The peer opens three buffers twice each, and closes the first one for good.
static void share_with_peer(void)
{
	int channel[2], status;
	CUipcMemHandle shared;
	CUdeviceptr buffers[3];
	MUST(pipe(channel));
	pid_t peer = fork();
	use_device(0);
	if (peer == 0) {
		for (int i = 0; i < 3; i++) {
			EXPECT(sizeof shared, read(channel[0], &shared, sizeof shared));
			for (int again = 0; again < 2; again++)
				MUST(cuIpcOpenMemHandle(&buffers[i], shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)); // guilty of opens
			MUST(cuIpcCloseMemHandle(buffers[i]));
		}
		MUST(cuIpcCloseMemHandle(buffers[0]));
		return;
	}
	for (int i = 0; i < 3; i++) {
		MUST(cuMemAlloc(&buffers[i], 64 * MiB));
		MUST(cuIpcGetMemHandle(&shared, buffers[i]));
		EXPECT(sizeof shared, write(channel[1], &shared, sizeof shared));
	}
	EXPECT(peer, waitpid(peer, &status, 0));
	MUST(status);
	for (int i = 0; i < 3; i++)
		MUST(cuMemFree(buffers[i]));
}

static void hold(size_t size)
{
	CUdeviceptr buffer;
	pause_for_test("started");
	use_device(0);
	MUST(cuMemAlloc(&buffer, size));
	pause_for_test("holding");
}

static void die_before_child(void)
{
	hold(256 * MiB);
	if (fork() != 0)
		raise(SIGKILL);
	pause_for_test("orphaned");
}

// Allocates before a tracer comes, then frees that, allocates more and resets.
static void predate_trace(void)
{
	CUdeviceptr old, first, second;
	use_device(0);
	MUST(cuMemAlloc(&old, 64 * MiB));
	pause_for_test("holding");
	MUST(cuMemFree(old));
	MUST(cuMemAlloc(&first, 8 * MiB));
	MUST(cuDevicePrimaryCtxReset(0));
	use_device(0);
	MUST(cuMemAlloc(&second, 2 * MiB));
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	if (!strcmp(name, "graphs") && argc > 2)
		leak_graphs(atoi(argv[2]));
	else if (!strcmp(name, "capture"))
		allocate_in_capture();
	else if (!strcmp(name, "ipc"))
		share_with_peer();
	else if (!strcmp(name, "hold"))
		hold(GiB);
	else if (!strcmp(name, "orphan"))
		die_before_child();
	else if (!strcmp(name, "late"))
		predate_trace();
	else
		return 2;
}
