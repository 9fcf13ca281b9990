package loader

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

// judge marks a process that had a runtime mapped before the probes came, unless it
// provably had not allocated through it.
func (d *discoverer) judge(process source.Process, runtime *runtimeFile, probedSince uint64) {
	unused := false
	switch {
	case runtime.contents.Dispatcher:
		unused = d.hasNoVendor(d.scanSince(probedSince)[process.PID])
	case runtime.contents.Device != "":
		unused = hasNotOpened(process.PID, runtime.contents.Device)
	}
	// The evidence is about this image only if the process still runs it.
	running := d.kernel.serialOf(uint32(process.HostPID)) == process.Serial
	if unused && running {
		return
	}
	// Monitors load CUDA and hold nothing. Where there is a driver, it names the holders.
	_, noDriver := os.Stat(runtime.contents.Device)
	d.notes.gap(process, events.GapLateAttach, "it loaded "+runtime.path+" before the probes were in place", noDriver != nil || !running)
}

// hasNoVendor reports whether a process has yet to load any OpenCL implementation.
func (d *discoverer) hasNoVendor(process *scannedProcess) bool {
	return process != nil && !slices.ContainsFunc(process.files, func(mapped scannedFile) bool {
		_, found, _ := d.runtimeOfScanned(process, mapped)
		return found == nil || found.Vendor || found.problem != nil
	})
}

// hasNotOpened reports whether a process is without a device that this machine has.
func hasNotOpened(pid int, device string) bool {
	if _, err := os.Stat(device); err != nil {
		return false
	}
	opened := false
	err := procs.ThroughLiveThread(pid, func(dir string) error {
		descriptors, err := os.ReadDir(dir + "/fd")
		if err == nil && len(descriptors) == 0 {
			return fs.ErrNotExist
		}
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(dir + "/fd/" + descriptor.Name())
			opened = opened || strings.HasPrefix(target, device)
		}
		return err
	})
	return err == nil && !opened
}
