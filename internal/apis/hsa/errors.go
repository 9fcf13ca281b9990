package hsa

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const (
	errorInvalidAllocation = 0x1003
	errorOutOfResources    = 0x1008
)

// failure names a status. The runtime calls a request invalid when it is too large for the
// whole pool. A call that asks for no memory can lack other resources too, such as queues.
func failure(result uint64, at place, size uint64) *events.Failure {
	status := uint32(result)
	name, ok := errorSuffixes[status]
	if !ok {
		name = fmt.Sprintf("_%#x", status)
	}
	name = "HSA_STATUS_ERROR" + name
	switch {
	case status == errorOutOfResources && at.kind == events.KindNone:
		return &events.Failure{Error: name, Unsure: true}
	case status == errorOutOfResources, status == errorInvalidAllocation && apis.TooLarge(size, at.capacity):
		return apis.Lack(name, at.kind, size, at.capacity)
	}
	return &events.Failure{Error: name}
}

// errorSuffixes has the errors that the hooked functions return.
var errorSuffixes = map[uint32]string{
	40:     "_INVALID_MEMORY_POOL",
	46:     "_RESOURCE_BUSY",
	0x1000: "",
	0x1001: "_INVALID_ARGUMENT",
	0x1002: "_INVALID_QUEUE_CREATION",
	0x1003: "_INVALID_ALLOCATION",
	0x1004: "_INVALID_AGENT",
	0x1005: "_INVALID_REGION",
	0x1006: "_INVALID_SIGNAL",
	0x1007: "_INVALID_QUEUE",
	0x1008: "_OUT_OF_RESOURCES",
	0x100A: "_RESOURCE_FREE",
	0x100B: "_NOT_INITIALIZED",
	0x100C: "_REFCOUNT_OVERFLOW",
	0x100D: "_INCOMPATIBLE_ARGUMENTS",
	0x1026: "_FATAL",
}
