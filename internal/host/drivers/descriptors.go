package drivers

import (
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// descriptor is a file that a process has open.
type descriptor struct{ dir, number, target string }

func (d descriptor) fdinfo() string { return d.dir + "/fdinfo/" + d.number }

// descriptors reads the links of a process's folder in /proc. It never follows
// them, which on a dead mount would hang.
func descriptors(process string) iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		dir, numbers := process, listNames(process+"/fd")
		if len(numbers) == 0 { // the main thread may have exited before the others
			if threads := listNames(process + "/task"); len(threads) > 1 {
				threads = slices.DeleteFunc(threads, func(thread string) bool { return thread == filepath.Base(process) })
				dir = process + "/task/" + threads[0]
				numbers = listNames(dir + "/fd")
			}
		}
		for _, number := range numbers {
			if target, err := os.Readlink(dir + "/fd/" + number); err == nil && !yield(descriptor{dir, number, target}) {
				return
			}
		}
	}
}

// A process in a chroot shows its root's path before the device's.
var devicePattern = regexp.MustCompile(`/dev/(nvidia[^/]*|kfd|dri/[^/]+)( \(deleted\))?$`)

// HoldsDevice reports whether a process has a GPU's device file open or mapped.
func HoldsDevice(pid int) bool {
	for descriptor := range descriptors("/proc/" + strconv.Itoa(pid)) {
		if devicePattern.MatchString(descriptor.target) {
			return true
		}
	}
	mappings, _ := procs.Mappings(pid)
	return slices.ContainsFunc(mappings, func(mapping procs.Mapping) bool { return devicePattern.MatchString(mapping.Path) })
}
