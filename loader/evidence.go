package loader

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
)

// evidence is a look at a process, which may show that a runtime was still starting in it.
// It is empty if the process was gone.
type evidence struct {
	takenAt  uint64
	mappings []procs.Mapping
	// unopened are the machine's device files that it did not have open, and unready those
	// whose driver had not finished starting in it.
	unopened, unready []string
}

func (t *tracker) gather(p *process) evidence {
	pid := p.PID
	found, _ := safefile.WaitAtMost(safefile.Brief, p.ids.Uid, func() (evidence, error) {
		closed := unopened(pid, devicesOf(t.config.Table))
		mappings, err := procs.Mappings(pid)
		return newEvidence(t.config.Table, closed, mappings), err
	}, nil)
	// It is about this image only if the process still runs it.
	if !t.isRunning(p) {
		found = evidence{}
	}
	found.takenAt = now()
	return found
}

func devicesOf(table *apis.Table) (devices []string) {
	for _, api := range table.APIs {
		devices = slices.AppendSeq(append(devices, api.Library.DeviceFile), maps.Values(api.Library.VendorDevices))
	}
	return devices
}

func newEvidence(table *apis.Table, unopened []string, mappings []procs.Mapping) evidence {
	if mappings == nil {
		return evidence{}
	}
	found := evidence{mappings: mappings, unopened: unopened}
	for _, api := range table.APIs {
		device, address := api.Library.DeviceFile, api.Library.Reserves
		showsStart := func(m procs.Mapping) bool { return m.Path == device || m.Start <= address && address < m.End }
		if address != 0 && !slices.ContainsFunc(mappings, showsStart) {
			found.unready = append(found.unready, device)
		}
	}
	return found
}

// hadNotBegun reports whether a library could not have allocated yet.
func (e evidence) hadNotBegun(u *use) bool {
	return slices.Contains(e.unopened, u.Device) || slices.Contains(e.unready, u.Device) || e.lacksPlugin(u) || e.wasLoading(u)
}

func (e evidence) lacksPlugin(u *use) bool {
	isPlugin := func(m procs.Mapping) bool { return strings.HasPrefix(filepath.Base(m.Path), u.Plugin) }
	return u.Plugin != "" && len(e.codeOf(u)) > 0 && !slices.ContainsFunc(e.mappings, isPlugin)
}

// wasLoading reports whether the dynamic linker had yet to seal a library's data, which splits that mapping in two.
func (e evidence) wasLoading(u *use) bool {
	isSealed := func(code procs.Mapping) bool {
		end := code.Start - code.Offset + u.SealedEnd
		return !slices.ContainsFunc(e.mappings, func(data procs.Mapping) bool {
			return data.Inode == code.Inode && data.Start < end && end < data.End
		})
	}
	copies := e.codeOf(u)
	return u.SealedEnd != 0 && len(copies) > 0 && !slices.ContainsFunc(copies, isSealed)
}

// codeOf returns the mappings of code that may be a file's. On an overlay the numbers differ.
func (e evidence) codeOf(u *use) (code []procs.Mapping) {
	for _, mapping := range e.mappings {
		sameNumber := mapping.Inode == u.real.Inode || mapping.Inode == u.where.key.Inode
		if mapping.Executable && mapping.Inode != 0 && (sameNumber || filepath.Base(mapping.Path) == filepath.Base(u.where.path)) {
			code = append(code, mapping)
		}
	}
	return code
}

// unopened returns those of the devices that this machine has and a process has not open.
func unopened(pid int, devices []string) []string {
	devices = slices.DeleteFunc(devices, func(device string) bool {
		_, err := os.Stat(device)
		return err != nil
	})
	if len(devices) == 0 {
		return nil
	}
	err := procs.ThroughLiveThread(pid, func(dir string) error {
		descriptors, err := os.ReadDir(dir + "/fd")
		if err == nil && len(descriptors) == 0 {
			return fs.ErrNotExist
		}
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(dir + "/fd/" + descriptor.Name())
			devices = slices.DeleteFunc(devices, func(device string) bool { return strings.HasPrefix(target, device) })
		}
		return err
	})
	if err != nil {
		return nil
	}
	return devices
}
