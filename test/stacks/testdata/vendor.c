#include "gpu.h"

void vendor_unrelated(void) {}

// Once stripped this has no name, and the nearest one before it is vendor_unrelated.
KEEP static void hidden(void (*back)(size_t), size_t size)
{
	back(size); // @hidden
	STAY();
}

void vendor_call(void (*back)(size_t), size_t size)
{
	hidden(back, size); // @vendor_call
	STAY();
}
