/* Functions for each shape of hook. TestEveryShapeOfHook has their table. */
#include <string.h>

struct link {
	int tag;
	struct link *next;
	long field;
};

long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, long m, long n, double x)
{
	return a + b + c + d + e + f + g + h + i + j + k + l + m + n + (long)x;
}

int fill(long *out, const void *unused, int status)
{
	if (out)
		*out = 77;
	return status;
}

int chained(const struct link *first)
{
	return 0;
}

int named(const char *text, const short *array, int count)
{
	return 0;
}

int filtered(int kind)
{
	return 0;
}

int release(long handle)
{
	return handle ? 0 : -5;
}

/* Its call of release goes through the dynamic linker, and so to the wrapper. */
int outer(int (*callback)(void))
{
	return release(1) + callback();
}

static int vendors_own(long value)
{
	return 0;
}

void *look_up(const char *name)
{
	return strcmp(name, "extension") ? NULL : (void *)vendors_own;
}
