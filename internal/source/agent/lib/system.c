#include "system.h"

enum { CLOCK_MONOTONIC = 1 };
enum { PROT_READ_WRITE = 3, MAP_SHARED = 1, MAP_PRIVATE_ANONYMOUS = 0x22, MAP_NORESERVE = 0x4000 };

/* A futex request that moves no waiter only reads the word, and every seccomp filter allows it. */
bool readable(uint64_t address, size_t bytes)
{
	if (address + bytes < address)
		return false;
	for (uint64_t at = address & -4; at < address + bytes; at = (at & -PAGE) + PAGE) {
		if (sys(SYS_FUTEX, at, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, at, 0) == -EFAULT)
			return false;
	}
	return true;
}

static int (*fast_clock)(int, struct timespec *);

void use_fast_clock(void *clock_gettime)
{
	fast_clock = clock_gettime;
}

uint64_t now(void)
{
	struct timespec time;

	if (unlikely(!fast_clock || fast_clock(CLOCK_MONOTONIC, &time)))
		sys(SYS_CLOCK_GETTIME, CLOCK_MONOTONIC, &time);
	return time.seconds * 1000000000 + time.nanoseconds;
}

void nap(long nanoseconds)
{
	struct timespec time = { 0, nanoseconds };

	sys(SYS_NANOSLEEP, &time);
}

static void *mapped(long result)
{
	return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

void *map_private(size_t bytes)
{
	return mapped(sys(SYS_MMAP, 0, bytes, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS | MAP_NORESERVE, -1));
}

void *map_shared(int file, size_t bytes)
{
	return mapped(sys(SYS_MMAP, 0, bytes, PROT_READ_WRITE, MAP_SHARED, file));
}

void *memcpy(void *to, const void *from, size_t bytes)
{
	size_t done = 0;

	for (; done + 16 <= bytes; done += 16)
		__builtin_memcpy_inline((char *)to + done, (const char *)from + done, 16);
	for (; done < bytes; done++)
		((char *)to)[done] = ((const char *)from)[done];
	return to;
}

void *memset(void *to, int byte, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		((char *)to)[i] = byte;
	return to;
}

size_t length_of(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

const char *after_prefix(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++) {
		if (*text != *prefix)
			return NULL;
	}
	return text;
}

bool same_text(const char *a, const char *b)
{
	const char *rest = after_prefix(a, b);

	return rest && !*rest;
}

char *append(char *to, const char *text)
{
	while ((*to = *text++))
		to++;
	return to;
}

const char *base_name(const char *path)
{
	for (const char *at = path; *at; at++) {
		if (*at == '/')
			path = at + 1;
	}
	return path;
}
