package procs

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

// Info is who a process is.
type Info struct {
	events.Process
	UID uint32
	// StartTicks, in hundredths of a second from boot, tells two uses of a PID apart.
	StartTicks uint64
	// Zombie says that every thread has ended.
	Zombie bool
}

const (
	tick            = 10 * time.Millisecond
	maxCommandBytes = 4096
	maxCgroupBytes  = 64 << 10
)

// Describe reads a process's identity. One that is gone gives fs.ErrNotExist.
func Describe(pid int) (Info, error) {
	stat, status, err := readStatus(pid)
	if isGone(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, fmt.Errorf("read process %d: %w", pid, err)
	}
	if status.TGID != pid {
		return Info{}, fmt.Errorf("%d is a thread: its process is %d", pid, status.TGID)
	}
	info := Info{
		Process:    events.Process{PID: pid, NSPID: pid, PPID: stat.PPID, Name: stat.Comm, Started: startTime(stat.Starttime)},
		UID:        uint32(status.UIDs[0]),
		StartTicks: stat.Starttime,
		Zombie:     (stat.State == "Z" || stat.State == "X") && stat.NumThreads <= 1,
	}
	if depth := len(status.NSpids); depth > 0 {
		info.NSPID = int(status.NSpids[depth-1])
	}
	info.User, info.Process.UID = UserName(info.UID), new(info.UID)
	var cgroups []string
	info.Command, cgroups = commandAndCgroups(pid)
	info.Container, info.Job = ContainerOf(cgroups...), JobOf(cgroups...)
	return info, nil
}

func readStatus(pid int) (stat procfs.ProcStat, status procfs.ProcStatus, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return stat, status, err
	}
	if stat, err = process.Stat(); err != nil {
		return stat, status, err
	}
	status, err = process.NewStatus()
	return stat, status, err
}

// startTime does not use btime from /proc/stat, which is only whole seconds.
func startTime(ticks uint64) time.Time {
	return time.Now().Round(0).Add(time.Duration(ticks)*tick - clock.SinceBoot())
}

// commandAndCgroups returns what can be read: a zombie has no command.
func commandAndCgroups(pid int) (command, cgroups []string) {
	_ = ThroughLiveThread(pid, func(dir string) error {
		cgroups = cgroupPaths(readStart(dir+"/cgroup", maxCgroupBytes))
		if command = readCommand(dir); command == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return command, cgroups
}

// Title returns what a process calls itself now. The command is nil if it cannot be read.
func Title(pid int) (name string, command []string) {
	dir := "/proc/" + strconv.Itoa(pid)
	return strings.TrimSuffix(readStart(dir+"/comm", maxCommandBytes), "\n"), readCommand(dir)
}

func readCommand(dir string) []string {
	line := strings.TrimRight(readStart(dir+"/cmdline", maxCommandBytes), "\x00")
	if line == "" {
		return nil
	}
	return strings.Split(line, "\x00")
}

// cgroupPaths reads lines of "number:controllers:path".
func cgroupPaths(text string) (paths []string) {
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			paths = append(paths, fields[2])
		}
	}
	return paths
}

// readStart returns up to limit bytes of a file, and none if it cannot be read.
func readStart(path string, limit int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(data)
}
