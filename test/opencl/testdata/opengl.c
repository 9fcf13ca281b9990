// Links OpenGL and Vulkan, and uses OpenCL tidily. With the argument "draws" it uses OpenGL too.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <string.h>
#include <vulkan/vulkan.h>

int main(int argc, char **argv)
{
	uint32_t version;
	if (vkEnumerateInstanceVersion(&version))
		return 1;
	if (!strcmp(argv[1], "draws")) {
		EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
		if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API) || !eglCreateContext(display, NULL, NULL, NULL))
			return 1;
	}
	cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
	return clReleaseMemObject(clCreateBuffer(context, 0, 100, NULL, NULL)) || clReleaseContext(context);
}
