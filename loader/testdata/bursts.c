/* With -DRUNTIME a library of one function. Otherwise it makes as many numbered calls of it as each line of input says. */
#include <stdio.h>

#ifdef RUNTIME
void numbered_call(long number)
{
}
#else
void numbered_call(long);

int main(void)
{
	long made = 0, more;

	while (printf("made %ld\n", made) && !fflush(stdout) && scanf("%ld", &more) == 1)
		while (more--)
			numbered_call(made++);
}
#endif
