// Lets JavaScript and Java allocate. Node's few declarations are here, to spare its headers.
#include "gpu.h"

static void allocate(size_t size)
{
	static cl_context context;

	if (!context)
		context = open_context();
	LEAK(size);
}

#ifdef JAVA
void Java_Video_buffer(void *environment, void *class, long size)
{
	allocate(size);
}
#else
int napi_get_cb_info(void *environment, void *call, size_t *count, void **arguments, void **self, void **data);
int napi_get_value_uint32(void *environment, void *value, unsigned *result);
int napi_create_function(void *environment, const char *name, size_t length, void *(*body)(void *, void *), void *data, void **result);

static void *buffer(void *environment, void *call)
{
	size_t count = 1;
	void *argument;
	unsigned size;

	napi_get_cb_info(environment, call, &count, &argument, NULL, NULL);
	napi_get_value_uint32(environment, argument, &size);
	allocate(size);
	return NULL;
}

void *napi_register_module_v1(void *environment, void *exports)
{
	napi_create_function(environment, "buffer", -1, buffer, NULL, &exports);
	return exports;
}
#endif
