package source

// Survey is what the probes can tell of a machine, for a diagnosis.
type Survey struct {
	MultiLinks bool // the kernel has uprobe_multi
	Hazard     bool // return probes kill confined processes
	Libraries  []Library
	// Spared says, by PID, why processes that have a runtime get no probes.
	Spared map[int]string
}

// Library is a runtime, or a file named like one.
type Library struct {
	Path    string
	Hooks   int
	Problem string // why it is not probed
	PIDs    []int  // that have it mapped
}
