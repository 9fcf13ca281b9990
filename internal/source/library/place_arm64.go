package library

import "debug/elf"

const (
	machine     = elf.EM_AARCH64
	machineName = "arm64"
	// cacheFlags is how the linker's cache marks this machine's libraries.
	cacheFlags = 0x0a03
)

func probeOffset(code []byte) int { return arm64ProbeOffset(code) }

// PastReturn returns how far past a return address its probe goes. Here it is most often a branch on the result.
func PastReturn([]byte) int { return 0 }

func secondInstruction(code []byte) int { return arm64SecondInstruction(code) }
