package loader

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// inode names a file whatever its version.
type inode struct {
	device          uint32
	number, address uint64
}

func inodeOf(key probes.BpfFileKey) inode { return inode{key.Device, key.Inode, key.Address} }

// openFile is an open file, and what the kernel knows it as.
type openFile struct {
	*os.File
	path string
	// opened and real differ on an overlay. Probes bind to the real one.
	opened, real probes.BpfFileKey
}

// location is where a process has a file. It has a path or a range, or both.
type location struct {
	key        probes.BpfFileKey
	path       string
	start, end uint64
}

// identify takes over a file, and closes it on failure.
func (k *kernel) identify(file *os.File, path string) (_ *openFile, err error) {
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(page) }()
	k.identifying.Lock()
	defer k.identifying.Unlock()
	// The program gives up if another of our threads is changing the address space.
	for try := 0; try < 1000 && k.sharedPage != nil; try++ {
		arguments := [2]uint64{uint64(file.Fd()), uint64(uintptr(unsafe.Pointer(&page[0])))}
		result, err := k.IdentifyFile.Run(&ebpf.RunOptions{Context: arguments})
		if err != nil {
			return nil, fmt.Errorf("identify the file: %w", err)
		}
		if result == 0 {
			return &openFile{File: file, path: path, opened: k.shared.Opened, real: k.shared.Real}, nil
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
	return nil, errors.New("identify the file: our address space stays busy")
}

func (k *kernel) openInRoot(pid int, path string) (*openFile, error) {
	file, err := procs.OpenInRoot(pid, path)
	if err != nil {
		return nil, err
	}
	return k.identify(file, path)
}

func (k *kernel) openMapped(pid int, start, end uint64) (*openFile, error) {
	file, err := procs.OpenMapped(pid, start, end)
	if err != nil {
		return nil, err
	}
	path, _ := os.Readlink(descriptorPath(file))
	return k.identify(file, path)
}

// open opens a file that a process has mapped. The process may be gone, and the path may
// lead elsewhere by now.
func (k *kernel) open(pid int, where location) (*openFile, error) {
	key, path := where.key, where.path
	if filepath.IsAbs(path) {
		// Our own tree first: that keeps no container's mount busy.
		if file := wanted(key).from(k.openInRoot(os.Getpid(), path)); file != nil {
			return file, nil
		}
		if file := wanted(key).from(k.openInRoot(pid, path)); file != nil {
			return file, nil
		}
	}
	if where.end != 0 {
		file, err := k.openMapped(pid, where.start, where.end)
		if file = wanted(key).from(file, err); file != nil || path == "" {
			return file, cmp.Or(err, missing(file))
		}
	}
	mappings, err := procs.Mappings(pid)
	for _, mapping := range mappings {
		if mapping.Executable && (mapping.Inode == key.Inode || strings.HasSuffix(mapping.Path, "/"+filepath.Base(path))) {
			var file *openFile
			if file, err = k.openMapped(pid, mapping.Start, mapping.End); err == nil {
				if file = wanted(key).from(file, nil); file != nil {
					return file, nil
				}
			}
		}
	}
	if err == nil {
		err = fs.ErrNotExist
	}
	return nil, err
}

func missing(file *openFile) error {
	if file == nil {
		return fs.ErrNotExist
	}
	return nil
}

// path returns the name of a scanned file without opening it, or "".
func (f scannedFile) path() string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/map_files/%x-%x", f.thread, f.start, f.end))
	return strings.TrimSuffix(path, " (deleted)")
}

// wanted is the file that an attempt to open should yield.
type wanted probes.BpfFileKey

// from returns the file if it is the one wanted, and else closes it.
func (w wanted) from(file *openFile, err error) *openFile {
	if err != nil {
		return nil
	}
	if want := inodeOf(probes.BpfFileKey(w)); inodeOf(file.opened) == want || inodeOf(file.real) == want {
		return file
	}
	file.Close()
	return nil
}
