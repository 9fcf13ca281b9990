package launch

// #cgo CFLAGS: -Wall -Werror
// #cgo LDFLAGS: -ldl
// #include "native.h"
import "C"

import (
	"errors"
	"fmt"
	"syscall"
)

const (
	companionName = C.COMPANION_NAME
	firstKeptFile = C.FIRST_KEPT_FILE
)

// signalSet has bit N-1 for signal N.
type signalSet uint64

func (s signalSet) has(signal syscall.Signal) bool { return s>>(signal-1)&1 != 0 }

// inheritedSignals says which our parent had us ignore or block. The command is to inherit that.
func inheritedSignals() string {
	inherited := C.inherited_signals()
	return fmt.Sprint(inherited.ignored, inherited.blocked)
}

// restoreSignals takes what inheritedSignals returned in our parent.
func restoreSignals(text string) {
	var inherited C.struct_inherited_signals
	_, _ = fmt.Sscan(text, &inherited.ignored, &inherited.blocked) // what is missing stays empty
	C.restore_signals(inherited)
}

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
