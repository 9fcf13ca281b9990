// What the stub ICD and the program that tests with it have in common.
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <stdlib.h>

// While an object's status is not 0, each call that has it as its first argument
// fails. The stub writes through no pointer: the program puts there beforehand what
// a runtime would, so only the headers' prototypes say which argument is which.
struct object {
	cl_icd_dispatch *dispatch;
	cl_int status;
};

static inline void *sibling(void *of)
{
	struct object *object = calloc(1, sizeof *object);
	object->dispatch = ((struct object *)of)->dispatch;
	return object;
}
