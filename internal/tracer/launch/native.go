package launch

// #cgo CFLAGS: -Wall -Werror
// #cgo LDFLAGS: -ldl
// #include "native.h"
import "C"

import (
	"errors"
	"syscall"
)

const (
	companionName = C.COMPANION_NAME
	firstKeptFile = C.FIRST_KEPT_FILE
)

// signalSet has bit N-1 for signal N.
type signalSet uint64

func (s signalSet) has(signal syscall.Signal) bool { return s>>(signal-1)&1 != 0 }

// ignoredSignals returns those that our parent had us ignore. The command is to inherit that.
func ignoredSignals() signalSet { return signalSet(C.ignored_signals()) }

func ignoreSignals(set signalSet) { C.ignore_signals(C.uint64_t(set)) }

func catchSignals(command, pipe int) { C.catch_signals(C.pid_t(command), C.int(pipe)) }

func releaseSignals() { C.release_signals() }

// loadAgent and become are for the stub, which does not live to free their strings.
func loadAgent(library string) error {
	if problem := C.load_agent(C.CString(library)); problem != nil {
		return errors.New(C.GoString(problem))
	}
	return nil
}

func become(path string, args []string) syscall.Errno {
	list := make([]*C.char, len(args)+1)
	for i, arg := range args {
		list[i] = C.CString(arg)
	}
	return syscall.Errno(C.become(C.CString(path), &list[0]))
}
