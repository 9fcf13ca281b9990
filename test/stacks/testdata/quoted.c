#include "gpu.h"

int main(void)
{
	cl_context context = open_context();

	LEAK(7301);   /* quoted */
#line 1 SECRET
	LEAK(7302);
#line 1 EDITED
	LEAK(7303);
	return 0;
}
