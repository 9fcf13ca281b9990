// Lets its main thread exit while another lives on, until stdin closes.
#include <pthread.h>
#include <unistd.h>

static void *wait_for_eof(void *unused)
{
	char byte;

	while (read(0, &byte, 1) > 0)
		;
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, wait_for_eof, NULL);
	pthread_exit(NULL);
}
