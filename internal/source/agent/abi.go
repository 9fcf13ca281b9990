// Package agent is the source that needs no privilege: a library that is preloaded into a
// job, and the observer that reads what it reports. With the probes, the same library only
// holds each process until they are in place.
//
// The library, in lib/, knows no function by name. For each job, the hook table is written
// into a copy of it, together with a symbol table that exports a wrapper for each row.
package agent

//go:generate lib/build.sh

// #include "abi.h"
import "C"

import "unsafe"

// The structures that C and Go share.
type (
	cSettings   = C.struct_settings
	cHook       = C.struct_hook
	cValue      = C.struct_value
	cJob        = C.struct_job
	cRequest    = C.struct_request
	cAnswer     = C.struct_answer
	cRing       = C.struct_ring
	cRecord     = C.struct_record
	cCallRecord = C.struct_call_record

	u8  = C.uint8_t
	u16 = C.uint16_t
	u32 = C.uint32_t
	u64 = C.uint64_t
)

const (
	stubBytes       = C.STUB_BYTES
	positionBits    = C.POSITION_BITS
	ringHeaderBytes = C.RING_HEADER_BYTES
	ignoreVariable  = C.IGNORE_VARIABLE

	recordUnfinished = C.RECORD_UNFINISHED
	recordPadding    = C.RECORD_PADDING
	recordCall       = C.RECORD_CALL
	recordStack      = C.RECORD_STACK
	recordLook       = C.RECORD_LOOK

	requestRing             = C.REQUEST_RING
	requestHold             = C.REQUEST_HOLD
	requestHoldBeforeBypass = C.REQUEST_HOLD_BEFORE_BYPASS
	unseenStatic            = C.UNSEEN_STATIC
	unseenPrivileged        = C.UNSEEN_PRIVILEGED
	unseenForeign           = C.UNSEEN_FOREIGN
	unseenOutOfReach        = C.UNSEEN_OUT_OF_REACH
	unseenIgnored           = C.UNSEEN_IGNORED
	unseenDeepBinding       = C.UNSEEN_DEEP_BINDING
	unseenNamespace         = C.UNSEEN_NAMESPACE
	unseenAddress           = C.UNSEEN_ADDRESS
)

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// overlay reads the start of aligned memory as a structure.
func overlay[T any](memory []byte) *T {
	return (*T)(unsafe.Pointer(&memory[:unsafe.Sizeof(*new(T))][0]))
}
