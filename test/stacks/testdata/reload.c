// Loads each plugin in turn at one address, so that their stacks have the same bytes.
#include "gpu.h"

#include <dlfcn.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	cl_context context = open_context();

	for (int i = 1; i < count; i += 2) {
		void *plugin = dlopen(arguments[i], RTLD_NOW);
		void (*leak)(cl_context, size_t) = dlsym(plugin, arguments[i + 1]);
		printf("%p\n", leak);
		for (int round = 0; round < 200; round++) {
			leak(context, 3000 + i); // @reload
			usleep(1000);
		}
		if (i + 2 < count)
			dlclose(plugin);
	}
	return 0;
}
