// C++ programs that use GPU memory well or badly. The argument names one.
#include <CL/cl.h>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>

constexpr size_t MiB = 1 << 20;
static cl_context context;

struct Release {
	void operator()(cl_mem buffer) const { clReleaseMemObject(buffer); }
};
using Buffer = std::unique_ptr<_cl_mem, Release>;
static std::vector<Buffer> cache;

[[gnu::noipa]] static Buffer take(size_t size)
{
	return Buffer(clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, nullptr)); // guilty of taking
}

static void fill(std::vector<Buffer> &buffers, int count, size_t step)
{
	for (int i = 0; i < count; i++) {
		buffers.push_back(take(MiB + i * step));
		usleep(10000);
	}
}

int main(int, char **argv)
{
	cl_platform_id platform;
	cl_device_id device;
	clGetPlatformIDs(1, &platform, nullptr);
	clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
	context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);

	std::string habit = argv[1];
	std::vector<Buffer> own;
	if (habit == "static_cache") {
		fill(cache, 20, 0);
	} else if (habit == "own_vector") {
		fill(own, 20, 0);
	} else if (habit == "outgrow") {
		fill(own, 4, MiB);
	} else if (habit == "share_allocator") {
		take(6 * MiB).release(); // guilty of the mesh
		take(3 * MiB).release(); // guilty of the texture
		take(12 * MiB);
	} else if (habit == "leak_in_epochs") {
		for (int epoch = 0; epoch < 5; epoch++) {
			for (int i = 0; i < 10; i++)
				take(MiB).release();
			usleep(50000);
		}
	}
	clReleaseContext(context);
}
