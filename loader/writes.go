package loader

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// writeWatcher tells when files are written to.
type writeWatcher struct {
	*os.File
	fd int
}

func watchWrites(written func(watchID int)) (*writeWatcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watch libraries for changes: %w; raise the sysctl fs.inotify.max_user_instances", err)
	}
	w := &writeWatcher{os.NewFile(uintptr(fd), "inotify"), fd}
	go func() {
		// The events of a file have no name, so they are all of one size.
		buffer := make([]byte, 64*unix.SizeofInotifyEvent)
		for n, err := w.Read(buffer); err == nil; n, err = w.Read(buffer) {
			for event := range slices.Chunk(buffer[:n], unix.SizeofInotifyEvent) {
				if binary.NativeEndian.Uint32(event[4:])&unix.IN_MODIFY != 0 {
					written(int(int32(binary.NativeEndian.Uint32(event))))
				}
			}
		}
	}()
	return w, nil
}

// add returns -1 if the file cannot be watched. A change is then noticed when the
// file is next mapped.
func (w *writeWatcher) add(file *os.File) int {
	id, _ := unix.InotifyAddWatch(w.fd, descriptorPath(file), unix.IN_MODIFY|unix.IN_ONESHOT)
	return id
}

func (w *writeWatcher) remove(id int) { _, _ = unix.InotifyRmWatch(w.fd, uint32(id)) }
