// Package procs reads who a process is, and opens its files, through /proc.
package procs

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxThreadsTried allows for threads that end while we turn to them.
const maxThreadsTried = 8

// ThroughLiveThread calls read with the process's folder in /proc. Once the main
// thread has exited, that folder shows no memory, root or descriptors: so where
// read finds nothing (fs.ErrNotExist or ESRCH), it is given other threads' folders.
func ThroughLiveThread(pid int, read func(dir string) error) error {
	leader := strconv.Itoa(pid)
	err := read("/proc/" + leader)
	if !isGone(err) {
		return err
	}
	for _, thread := range listNames("/proc/"+leader+"/task", maxThreadsTried) {
		if thread == leader {
			continue
		}
		// Unlike /proc/PID/task/TID, the unlisted /proc/TID has map_files.
		if err := read("/proc/" + thread); !isGone(err) {
			return err
		}
	}
	return err
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

// listNames returns up to limit names of a folder, and none if it cannot be read.
func listNames(path string, limit int) []string {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(limit)
	return names
}
