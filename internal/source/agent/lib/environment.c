#include "environment.h"

#define AUXV_BYTES 1024
#define ADDITIONS 2

/* Both are lists with colons. AddressSanitizer otherwise refuses to come after another library. */
static const struct addition {
	const char *name, *item;
} additions[ADDITIONS] = {
	{ "LD_PRELOAD=", settings.library },
	{ "ASAN_OPTIONS=", "verify_asan_link_order=false" },
};

const char *value_in(char *const *environment, const char *name_and_sign)
{
	const char *value = NULL;

	for (; environment && *environment; environment++)
		value = after_prefix(*environment, name_and_sign) ?: value;
	return value;
}

static const char *find_item(const char *list, const char *item)
{
	for (const char *at = list; at && *at; at++) {
		const char *rest = at == list || at[-1] == ':' ? after_prefix(at, item) : NULL;

		if (rest && (!*rest || *rest == ':'))
			return at;
	}
	return NULL;
}

static size_t count_of(char *const *environment)
{
	size_t count = 0;

	while (environment && environment[count])
		count++;
	return count;
}

size_t words_with_agent(char *const *environment)
{
	size_t bytes = 0;

	for (const struct addition *addition = additions; addition < additions + ADDITIONS; addition++) {
		const char *old = value_in(environment, addition->name) ?: "";

		bytes += length_of(addition->name) + length_of(addition->item) + length_of(old) + sizeof(":");
	}
	return count_of(environment) + ADDITIONS + 1 + bytes / 8 + 1;
}

char **with_agent(char *const *environment, uint64_t *room)
{
	size_t count = count_of(environment);
	char **result = memcpy(room, environment, count * sizeof(*result)), *text = (char *)(result + count + ADDITIONS + 1);

	for (const struct addition *addition = additions; addition < additions + ADDITIONS; addition++) {
		const char *old = value_in(environment, addition->name);
		size_t place = 0;

		if (addition == additions && find_item(old, addition->item))
			break; /* a program that keeps its own copy of the environment, as Go does */
		while (place < count && (!old || after_prefix(result[place], addition->name) != old))
			place++;
		count += place == count;
		result[place] = text;
		text = append(append(text, addition->name), addition->item);
		if (old)
			text = append(append(text, ":"), old);
		text++;
	}
	result[count] = NULL;
	return result;
}

char *append_assignments(char *to)
{
	for (const struct addition *addition = additions; addition < additions + ADDITIONS; addition++) {
		const char *name = addition->name;
		size_t length = length_of(name) - 1;

		/* NAME=item${NAME+":$NAME"} */
		to = append(append(append(to, name), addition->item), "${");
		to = append((char *)memcpy(to, name, length) + length, "+\":$");
		to = append((char *)memcpy(to, name, length) + length, "\"} ");
	}
	return to;
}

/* Returns the variable as it was before, or NULL if it was not set. New text goes to *text. */
static char *without_additions(char *variable, char **text)
{
	for (const struct addition *addition = additions; addition < additions + ADDITIONS; addition++) {
		const char *value = after_prefix(variable, addition->name), *item = find_item(value, addition->item);

		if (!item)
			continue;
		const char *rest = item + length_of(addition->item);
		if (item == value && !*rest)
			return NULL;
		size_t before = item - variable - !*rest;
		char *copy = memcpy(*text, variable, before);
		*text = append(copy + before, *rest ? rest + 1 : rest) + 1;
		return copy;
	}
	return variable;
}

/* The kernel's own array stays as it is, since some programs find the auxiliary vector behind it. */
void hide_from_environment(void)
{
	if (!&__environ || !find_item(value_in(__environ, additions[0].name), additions[0].item))
		return;
	size_t count = count_of(__environ), bytes = (count + 1) * sizeof(char *) + AUXV_BYTES, text_bytes = 0;

	for (size_t i = 0; i < count; i++)
		text_bytes += length_of(__environ[i]) + 1;
	char **copy = map_private(bytes + text_bytes), **end = copy, *text = (char *)copy + bytes;

	if (!copy)
		return;
	for (size_t i = 0; i < count; i++) {
		if ((*end = without_additions(__environ[i], &text)))
			end++;
	}
	int auxv = sys(SYS_OPENAT, AT_FDCWD, "/proc/self/auxv", O_RDONLY | O_CLOEXEC);
	if (auxv >= 0) {
		sys(SYS_PREAD, auxv, end + 1, AUXV_BYTES - 16, 0);
		sys(SYS_CLOSE, auxv);
	}
	__environ = copy;
}
