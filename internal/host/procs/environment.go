package procs

import (
	"io"
	"os"
)

const maxEnvironmentBytes = 2 << 20

// Environment returns the variables that a process started with, each ended by a NUL, or
// nothing if they cannot be read. It waits for the process's address space.
func Environment(pid int) (environment []byte) {
	_ = ThroughLiveThread(pid, func(dir string) error {
		file, err := os.Open(dir + "/environ")
		if err != nil {
			return err
		}
		defer file.Close()
		environment, err = io.ReadAll(io.LimitReader(file, maxEnvironmentBytes))
		return err
	})
	return environment
}
