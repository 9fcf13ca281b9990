#include "gpu.h"

namespace sim {

template <typename T> struct Grid {
	KEEP Grid(cl_context context, size_t cells)
	{
		LEAK(cells * sizeof(T)); // @Grid
	}
};

namespace {
KEEP void step(cl_context context)
{
	Grid<float> grid(context, 1001); // @step
	STAY();
}
} // namespace

} // namespace sim

int main()
{
	sim::step(open_context()); // @classes_main
	return 0;
}
