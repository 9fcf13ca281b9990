package image

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// patience is how long a file system may take to answer. FUSE and NFS may never do.
	patience = 5 * time.Second
	// maxHung bounds the threads that such file systems can take from us.
	maxHung = 256
	// One that answers, but slowly, is given up on once its slow reads add up to maxDelay.
	slowRead = 200 * time.Millisecond
	maxDelay = 20 * time.Second
)

// ErrHung says that a file system did not answer in time.
var ErrHung = errors.New("a file system does not answer")

var hung atomic.Int32

// patiently runs work, but stops waiting for it after a while. If it then finishes after
// all, undo gets its result.
func patiently[T any](work func() (T, error), undo func(T)) (result T, err error) {
	if hung.Load() >= maxHung {
		return result, ErrHung
	}
	type outcome struct {
		result T
		err    error
	}
	done, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		result, err := work()
		select {
		case done <- outcome{result, err}:
		case <-abandoned:
			if err == nil {
				undo(result)
			}
			hung.Add(-1)
		}
	}()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case out := <-done:
		return out.result, out.err
	case <-timer.C:
		hung.Add(1)
		close(abandoned)
		return result, ErrHung
	}
}

// identity tells files, and versions of a file, apart.
type identity struct {
	deviceMajor, deviceMinor uint32
	inode, size              uint64
	modified, changed        unix.StatxTimestamp
}

// file is an open file whose reads have a deadline. It is read and not mapped, so that
// its owner cannot kill us by truncating it.
type file struct {
	os       *os.File
	identity identity
	mount    uint64
	isLocal  bool
	waiting  atomic.Bool // for a read that we gave up on
	delay    atomic.Int64
}

// openFile takes a function that opens a regular file.
func openFile(open func() (*os.File, error)) (*file, error) {
	return patiently(func() (*file, error) {
		opened, err := open()
		if err != nil {
			return nil, err
		}
		var stat unix.Statx_t
		var filesystem unix.Statfs_t
		fd := int(opened.Fd())
		err = errors.Join(unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat), unix.Fstatfs(fd, &filesystem))
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		return &file{
			os: opened, mount: stat.Mnt_id, isLocal: isLocal(filesystem),
			identity: identity{stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Size, stat.Mtime, stat.Ctime},
		}, nil
	}, (*file).close)
}

func isLocal(filesystem unix.Statfs_t) bool {
	switch filesystem.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

func (f *file) isHung() bool { return f.waiting.Load() || f.delay.Load() > int64(maxDelay) }

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	if f.isLocal {
		return f.os.ReadAt(data, offset)
	}
	const step = 1 << 20
	for done := 0; done < len(data); {
		if f.isHung() {
			return done, ErrHung
		}
		// A read that we give up on must not write to the caller's memory later.
		part, at := make([]byte, min(step, len(data)-done)), offset+int64(done)
		began := time.Now()
		n, err := patiently(func() (int, error) { return f.os.ReadAt(part, at) }, func(int) { f.waiting.Store(false) })
		if took := time.Since(began); took > slowRead {
			f.delay.Add(int64(took))
		}
		done += copy(data[done:], part[:n])
		if err != nil {
			f.waiting.Store(errors.Is(err, ErrHung))
			return done, err
		}
	}
	return len(data), nil
}

func (f *file) close() {
	if f.isLocal {
		f.os.Close()
		return
	}
	go f.os.Close() // which asks the file system too
}
