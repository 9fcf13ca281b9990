// Package preflight checks what tracing needs of the machine. Each error is one
// line that says what is missing and what to do.
package preflight

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const btfPath = "/sys/kernel/btf/vmlinux"

// All returns the first thing that is missing.
func All() error {
	for _, check := range []func() error{Privileges, BTF, Proc} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// Privileges checks that we may load and attach probes.
func Privileges() error {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	switch {
	case err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0:
		return nil
	case os.Geteuid() == 0:
		return errors.New("tracing needs CAP_SYS_ADMIN, which this root lacks: start the container with --privileged --pid=host")
	}
	return errors.New("tracing needs root: run it with sudo")
}

// BTF checks that the kernel describes its own types.
func BTF() error {
	if info, err := os.Stat(btfPath); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return errors.New("the kernel has no BTF (" + btfPath + "): " +
			"mount /sys, or boot Linux 6.1 or later built with CONFIG_DEBUG_INFO_BTF")
	}
	return nil
}

// Proc checks that /proc uses the PIDs that our system calls do.
func Proc() error {
	if self, err := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not that of this PID namespace: mount a fresh one, as `unshare --mount-proc` does")
	}
	return nil
}

// PIDNamespace returns the inode number of our PID namespace, and whether that is
// the host's.
func PIDNamespace() (inode uint32, host bool, err error) {
	const initial = 0xeffffffc // PROC_PID_INIT_INO
	var stat unix.Stat_t
	err = unix.Stat("/proc/self/ns/pid", &stat)
	return uint32(stat.Ino), stat.Ino == initial, err
}
