package procs

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
)

// OpenRoot holds a process's root folder.
func OpenRoot(pid int) (root *safefile.Root, err error) {
	err = ThroughLiveThread(pid, func(dir string) (err error) {
		root, err = safefile.OpenRoot(dir + "/root")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the root of process %d: %w", pid, err)
	}
	return root, nil
}

// OpenInRoot opens a regular file for reading as the process would find it.
func OpenInRoot(pid int, path string) (*os.File, error) {
	root, err := OpenRoot(pid)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Open(path)
}

// OpenMapped opens the regular file behind one whole mapping, even if it has been
// deleted or replaced. It needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
func OpenMapped(pid int, start, end uint64) (file *os.File, err error) {
	err = ThroughLiveThread(pid, func(dir string) (err error) {
		file, err = safefile.OpenLink(fmt.Sprintf("%s/map_files/%x-%x", dir, start, end))
		return err
	})
	return file, err
}

// Owner returns the user whom work on a process is charged to, or 0 if it is gone. Unlike
// most of /proc, this never waits for the process.
func Owner(pid int) uint32 {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/"+strconv.Itoa(pid), &stat)
	return stat.Uid
}
