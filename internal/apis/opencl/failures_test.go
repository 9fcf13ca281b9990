package opencl

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func code(status Status) uint64 { return uint64(uint32(status)) }

func TestCausesOfFailuresOnAGPU(t *testing.T) {
	buffer := func(status Status) func(host) {
		return func(h host) { h.Begin("clCreateBuffer", aContext, code(status), 0, 0, 0, 100)(0) }
	}
	pinned := func(h host) {
		h.Begin("clCreateBuffer", aContext, code(allocationFailed), 0, flagAllocHostPointer, 0, 100)(0)
	}
	failing := func(symbol string, status Status) func(host) {
		return func(h host) { h.Begin(symbol, 1, 1)(code(status)) }
	}
	finish := func(symbol string, status Status) func(host) {
		return func(h host) { h.Begin(symbol, 1)(code(status)) }
	}
	lack, unsure, onHost := events.Failure{OutOfMemory: true}, events.Failure{Unsure: true}, events.Failure{Host: true}
	for name, test := range map[string]struct {
		calls []func(host)
		last  events.Failure
	}{
		"a buffer that cannot be backed":    {[]func(host){buffer(allocationFailed)}, lack},
		"the same in pinned memory":         {[]func(host){pinned}, unsure},
		"a buffer without resources":        {[]func(host){buffer(outOfResources)}, lack},
		"the same after a kernel's fault":   {[]func(host){finish("clFinish", outOfResources), buffer(outOfResources)}, unsure},
		"a buffer without host memory":      {[]func(host){buffer(outOfHostMemory)}, onHost},
		"a buffer whose error is not known": {[]func(host){buffer(0)}, unsure},
		"a buffer above the limit":          {[]func(host){buffer(invalidBufferSize)}, events.Failure{TooLarge: true}},
		"a buffer with a bad argument":      {[]func(host){buffer(-30)}, events.Failure{}},
		"a kernel with too many registers":  {[]func(host){failing("clEnqueueNDRangeKernel", outOfResources)}, unsure},
		"a kernel whose buffers do not fit": {[]func(host){failing("clEnqueueNDRangeKernel", allocationFailed)}, lack},
		"a finish":                          {[]func(host){finish("clFinish", allocationFailed)}, lack},
		"a flush":                           {[]func(host){finish("clFlush", allocationFailed)}, lack},
		"a wait":                            {[]func(host){failing("clWaitForEvents", allocationFailed)}, lack},
		"a wait for a command that failed":  {[]func(host){failing("clWaitForEvents", awaitedEventFailed)}, unsure},
	} {
		h := newHost(t, 0)
		for _, call := range test.calls {
			call(h)
		}
		expect.Equal(t, name, h.LastCause(), &test.last)
	}
}
