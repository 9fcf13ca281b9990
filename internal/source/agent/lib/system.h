/* The agent links no C library. It calls the kernel itself, and so never touches errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
#define IMPORT extern __attribute__((visibility("default"), weak))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SWAP_IF(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)

/* The smallest that there is: what is readable is tested in such steps. */
#define PAGE 4096

#ifdef __x86_64__
#define BY_ARCH(x86, arm) (x86)
#else
#define BY_ARCH(x86, arm) (arm)
#endif

enum {
	SYS_CLOCK_GETTIME = BY_ARCH(228, 113),
	SYS_CLOSE = BY_ARCH(3, 57),
	SYS_CONNECT = BY_ARCH(42, 203),
	SYS_FACCESSAT = BY_ARCH(269, 48),
	SYS_FSTATAT = BY_ARCH(262, 79),
	SYS_FUTEX = BY_ARCH(202, 98),
	SYS_GETEGID = BY_ARCH(108, 177),
	SYS_GETEUID = BY_ARCH(107, 175),
	SYS_GETGID = BY_ARCH(104, 176),
	SYS_GETPID = BY_ARCH(39, 172),
	SYS_GETSOCKOPT = BY_ARCH(55, 209),
	SYS_GETTID = BY_ARCH(186, 178),
	SYS_GETUID = BY_ARCH(102, 174),
	SYS_GETXATTR = BY_ARCH(191, 8),
	SYS_KILL = BY_ARCH(62, 129),
	SYS_MADVISE = BY_ARCH(28, 233),
	SYS_MMAP = BY_ARCH(9, 222),
	SYS_MPROTECT = BY_ARCH(10, 226),
	SYS_MUNMAP = BY_ARCH(11, 215),
	SYS_NANOSLEEP = BY_ARCH(35, 101),
	SYS_OPENAT = BY_ARCH(257, 56),
	SYS_PREAD = BY_ARCH(17, 67),
	SYS_RECVMSG = BY_ARCH(47, 212),
	SYS_SENDTO = BY_ARCH(44, 206),
	SYS_SETSOCKOPT = BY_ARCH(54, 208),
	SYS_SOCKET = BY_ARCH(41, 198),
	SYS_TGKILL = BY_ARCH(234, 131),
};

enum { ESRCH = 3, EINTR = 4, EFAULT = 14 };
enum { AT_FDCWD = -100, O_RDONLY = 0, O_RDWR = 2, O_NONBLOCK = 04000, O_CLOEXEC = 02000000 };
enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_CMP_REQUEUE_PRIVATE = 4 | 128 };

struct timespec {
	long seconds, nanoseconds;
};

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef __x86_64__
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
	return x0;
#endif
}

/* sys(number, up to six arguments) returns a negative error number on failure. */
#define sys(...) sys_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define sys_(number, a, b, c, d, e, f, ...) system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Never faults. It takes a system call for each page. */
bool readable(uint64_t address, size_t bytes);
/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t now(void);
void use_fast_clock(void *clock_gettime);
void nap(long nanoseconds);

/* Both return NULL on failure. */
void *map_private(size_t bytes);
void *map_shared(int file, size_t bytes);

void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
size_t length_of(const char *text);
bool same_text(const char *a, const char *b);
/* Returns what follows the prefix, or NULL if the text begins otherwise. */
const char *after_prefix(const char *text, const char *prefix);
/* Copies a text with its NUL, and returns where that went. */
char *append(char *to, const char *text);
const char *base_name(const char *path);

#pragma GCC visibility pop
