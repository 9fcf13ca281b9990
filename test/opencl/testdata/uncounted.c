// With FUNCTION, a library that has just that function. Else a program that calls the function
// which its argument names, in the library of the same name.
#ifdef FUNCTION
#include <unistd.h>

int FUNCTION(void)
{
	return getpid() < 0;
}
#else
#include <dlfcn.h>

int main(int argc, char **argv)
{
	int (*function)(void) = dlsym(dlopen(argv[1], RTLD_NOW), argv[1]);

	return function();
}
#endif
