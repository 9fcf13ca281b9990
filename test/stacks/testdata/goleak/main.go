package main

/*
#cgo CFLAGS: -DCL_TARGET_OPENCL_VERSION=300
#cgo LDFLAGS: -lOpenCL
#include "../gpu.h"

KEEP static void leak(cl_context context, size_t size) { LEAK(size); }
*/
import "C"

import "time"

//go:noinline
func allocate(context C.cl_context, size C.size_t) {
	C.leak(context, size) // @go_allocate
}

func main() {
	context := C.open_context()
	for range 100 {
		allocate(context, 5001) // @go_first
		allocate(context, 5002) // @go_second
		time.Sleep(time.Millisecond)
	}
}
