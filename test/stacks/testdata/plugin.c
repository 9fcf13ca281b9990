#include "gpu.h"

void NAME(cl_context context, size_t size)
{
	LEAK(size); // @plugin
}
