/* What the programs here share. Each plays the scene that its first argument names. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define require(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, strerror(errno)), exit(99)))

struct scene {
	const char *name;
	void (*play)(char **arguments);
};

#define MAIN(...)                                                                 \
	int main(int count, char **arguments)                                     \
	{                                                                         \
		static const struct scene scenes[] = { __VA_ARGS__ };             \
		setvbuf(stdout, NULL, _IONBF, 0);                                 \
		for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {   \
			if (count > 1 && !strcmp(arguments[1], scenes[i].name))   \
				return scenes[i].play(arguments + 2), 0;          \
		}                                                                 \
		return 98;                                                        \
	}
#define SCENE(name) { #name, name }
