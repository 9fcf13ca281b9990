package unwind

// DWARF's numbers for the registers of x86-64.
const (
	registerBP    = 6
	registerSP    = 7
	registerIP    = 16 // the column of the return address
	registerCount = 17
)

const addressMask = 1<<64 - 1
