package unwind

// DWARF's numbers for the registers of arm64.
const (
	registerBP    = 29
	registerIP    = 30 // the link register
	registerSP    = 31
	registerCount = 32
)

// addressMask drops the code with which pointer authentication signs a return address.
const addressMask = 1<<48 - 1
