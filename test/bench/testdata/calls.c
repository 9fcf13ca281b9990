/*
 * Times OpenCL calls. Each line of input names a job and a count, and is answered
 * with a number: nanoseconds for each round, or for "flood" the rounds done.
 * It declares what it uses, so that it builds where there are no OpenCL headers.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int clGetPlatformIDs(unsigned, void **, unsigned *);
int clGetDeviceIDs(void *, unsigned long, unsigned, void **, unsigned *);
void *clCreateContext(void *, unsigned, void **, void *, void *, int *);
void *clCreateCommandQueue(void *, void *, unsigned long, int *);
void *clCreateBuffer(void *, unsigned long, size_t, void *, int *);
int clReleaseMemObject(void *);
int clEnqueueMarkerWithWaitList(void *, unsigned, void *, void **);
int clReleaseEvent(void *);
int clFinish(void *);

enum { ALL_DEVICES = 0xffffffff, BUFFER_BYTES = 4096, FRAMES = 27, FRAME_BYTES = 128, THREADS = 12 };

static void *context, *queue;
static _Atomic int stopping;

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static __attribute__((noinline)) void pairs(long count)
{
	while (count--) {
		if (clReleaseMemObject(clCreateBuffer(context, 1, BUFFER_BYTES, NULL, NULL)))
			abort();
	}
}

/* With pairs, main and the C library's three, this makes 32 frames and 4 KiB. */
static __attribute__((noinline)) int descend(int frames, long count)
{
	volatile char filling[FRAME_BYTES];

	filling[0] = frames;
	if (frames > 1)
		descend(frames - 1, count);
	else
		pairs(count);
	return filling[0];
}

static void enqueues(long count, int with_event)
{
	for (void *event; count--;) {
		if (clEnqueueMarkerWithWaitList(queue, 0, NULL, with_event ? &event : NULL) || (with_event && clReleaseEvent(event)))
			abort();
	}
	clFinish(queue);
}

static void *flood_thread(void *done)
{
	long count = 0;

	for (; !stopping; count += 100)
		pairs(100);
	*(long *)done = count;
	return NULL;
}

static long flood(long seconds)
{
	pthread_t threads[THREADS];
	long done[THREADS], total = 0;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, flood_thread, &done[i]);
	nanosleep(&(struct timespec){ seconds }, NULL);
	stopping = 1;
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		total += done[i];
	}
	return total;
}

static void open_device(void)
{
	void *platform, *device;

	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, ALL_DEVICES, 1, &device, NULL))
		abort();
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueue(context, device, 0, NULL);
}

int main(void)
{
	char job[16];

	setlinebuf(stdout);
	puts("0");
	for (long count; scanf("%15s %ld", job, &count) == 2;) {
		if (!strcmp(job, "greet")) { /* a hooked call that needs no vendor */
			printf("%d\n", clReleaseMemObject(NULL));
			continue;
		}
		if (!context)
			open_device();
		double began = now();

		if (!strcmp(job, "flood")) {
			printf("%ld\n", flood(count));
			continue;
		}
		if (!strcmp(job, "pairs"))
			descend(FRAMES, count);
		else
			enqueues(count, !strcmp(job, "events"));
		printf("%f\n", (now() - began) / count);
	}
	return 0;
}
