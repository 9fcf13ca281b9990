package hazard

// callLeaf calls a function that does nothing and uses no stack, which makes it
// the one place in a Go program where a return probe is safe.
func callLeaf()

// leafAddress returns where that function starts.
func leafAddress() uintptr
