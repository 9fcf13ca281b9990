/* Calls each function of runtime.c, and fails if one behaves otherwise than it does unwrapped. */
#include <stddef.h>

struct link {
	int tag;
	struct link *next;
	long field;
};

long many(long, long, long, long, long, long, long, long, long, long, long, long, long, long, double);
int fill(long *, const void *, int), chained(const struct link *), named(const char *, const short *, int);
int filtered(int), release(long), outer(int (*)(void));
void *look_up(const char *);

static int callback(void)
{
	return release(2);
}

int main(void)
{
	struct link second = { 9, NULL, 42 }, first = { 8, &second, 41 };
	long out = 5;

	return many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 100.5) != 205 || fill(&out, (void *)4096, 0) ||
	       fill(NULL, &out, 3) != 3 || chained(&first) || named("text", (short[]){ 1, 2 }, 2) ||
	       named((char *)4096, NULL, 0) || filtered(0x101) || filtered(0x102) ||
	       release(3) || release(0) != -5 || outer(callback) || look_up("other") || ((int (*)(long))look_up("extension"))(6);
}
