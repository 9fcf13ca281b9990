package codemap

import (
	"bytes"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// Owner says for whom, and where, a process's files are opened.
type Owner struct {
	safefile.Rights
	Root     *safefile.Root // nil if it could not be opened, or the rights are not known
	InnerPID int
	Started  time.Time
}

func readStat(pid int) (key probes.BpfStackImageKey, started time.Time, err error) {
	err = procs.ThroughLiveThread(pid, func(dir string) error {
		stat, err := os.ReadFile(dir + "/stat")
		if err != nil {
			return err
		}
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		field := func(number int) (value uint64) { // as proc(5) counts them
			if index := number - 3; index < len(fields) {
				value, _ = strconv.ParseUint(string(fields[index]), 10, 64)
			}
			return value
		}
		if key.StartCode, key.EndCode, key.StartStack = field(26), field(27), field(28); key.StartStack == 0 {
			return fs.ErrNotExist
		}
		const tick = 10 * time.Millisecond
		var sinceBoot unix.Timespec
		err = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot)
		started = time.Now().Add(time.Duration(field(22))*tick - time.Duration(sinceBoot.Nano()))
		return err
	})
	return key, started, err
}

// readOwner takes the real IDs, so that a setuid program lends its user nothing.
func readOwner(pid int, started time.Time) Owner {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	numbers := map[string][]uint32{}
	for line := range strings.Lines(string(status)) {
		name, values, _ := strings.Cut(line, ":")
		for value := range strings.FieldsSeq(values) {
			if number, err := strconv.ParseUint(value, 10, 32); err == nil {
				numbers[name] = append(numbers[name], uint32(number))
			}
		}
	}
	owner := Owner{Started: started, InnerPID: pid}
	if len(numbers["Uid"]) == 0 || len(numbers["Gid"]) == 0 {
		return owner
	}
	owner.Rights = safefile.Rights{UID: numbers["Uid"][0], GID: numbers["Gid"][0], Groups: numbers["Groups"]}
	if nested := numbers["NStgid"]; len(nested) > 0 {
		owner.InnerPID = int(nested[len(nested)-1])
	}
	owner.Root, _ = procs.OpenRoot(pid) // without it, we only find fewer files
	return owner
}

// Open opens a file as the process would, and with no more than its rights.
func (o Owner) Open(path string) (*safefile.File, error) {
	if o.Root == nil {
		return nil, fs.ErrNotExist
	}
	return safefile.Open(o.UID, func() (*os.File, error) { return o.Root.OpenAs(o.Rights, path) })
}
