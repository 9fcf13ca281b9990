package unwind

// DWARF's numbers for the registers of arm64.
const (
	registerBP    = 29
	registerIP    = 30 // the link register
	registerSP    = 31
	registerCount = 32
)

// addressMask drops the code with which pointer authentication signs a return address. That
// takes the bits above the address space, whose size the kernel's configuration decides.
var addressMask = stripSignature(1<<55 - 1)

func stripSignature(address uint64) uint64
