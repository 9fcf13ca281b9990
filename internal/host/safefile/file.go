package safefile

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxDelay is the sum of slow reads at which a file is given up.
const maxDelay = 20 * time.Second

// Identity tells files, and versions of a file, apart.
type Identity struct {
	DeviceMajor, DeviceMinor uint32
	Inode, Size              uint64
	Modified, Changed        unix.StatxTimestamp
}

// ModTime returns when the file was last written.
func (i Identity) ModTime() time.Time { return time.Unix(i.Modified.Sec, int64(i.Modified.Nsec)) }

// File is an open file whose reads have a deadline. It is read and not mapped, so that
// its owner cannot kill us by truncating it. It is safe for concurrent use.
type File struct {
	Identity
	Mount uint64
	UID   uint32 // of its owner

	source interface {
		io.ReaderAt
		io.Closer
	}
	user    uint32
	isLocal bool
	reading atomic.Int32 // reads under way
	stalled atomic.Bool  // one of them was given up
	delay   atomic.Int64
}

// Open takes a function that opens a regular file on a user's behalf.
func Open(user uint32, open func() (*os.File, error)) (*File, error) {
	return Wait(user, func() (*File, error) {
		opened, err := open()
		if err != nil {
			return nil, err
		}
		var stat unix.Statx_t
		var filesystem unix.Statfs_t
		fd := int(opened.Fd())
		err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat)
		if err = errors.Join(err, unix.Fstatfs(fd, &filesystem)); err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		return &File{
			Identity: Identity{stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Size, stat.Mtime, stat.Ctime},
			Mount:    stat.Mnt_id, UID: stat.Uid, source: opened, user: user, isLocal: isLocal(filesystem),
		}, nil
	}, func(file *File, err error) {
		if err == nil {
			file.Close()
		}
	})
}

func isLocal(filesystem unix.Statfs_t) bool {
	switch filesystem.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

// Hung reports whether reads are refused for now.
func (f *File) Hung() bool {
	return !f.isLocal && (f.stalled.Load() && f.reading.Load() > 0 || f.delay.Load() > int64(maxDelay) || hung.patience(f.user) == 0)
}

// ReadAt returns ErrHung where the file system does not answer.
func (f *File) ReadAt(data []byte, offset int64) (int, error) {
	if f.isLocal {
		return f.source.ReadAt(data, offset)
	}
	const step = 1 << 20
	for done := 0; done < len(data); {
		if f.Hung() {
			return done, ErrHung
		}
		// A read that we give up on must not write to the caller's memory later.
		part, at := make([]byte, min(step, len(data)-done)), offset+int64(done)
		began := time.Now()
		n, err := Wait(f.user, func() (int, error) {
			f.reading.Add(1)
			defer f.reading.Add(-1)
			return f.source.ReadAt(part, at)
		}, nil)
		if took := time.Since(began); took >= Brief {
			f.delay.Add(int64(took))
		}
		f.stalled.Store(errors.Is(err, ErrHung))
		if done += copy(data[done:], part[:n]); err != nil {
			return done, err
		}
	}
	return len(data), nil
}

// Close does not wait for the file system.
func (f *File) Close() {
	if f.isLocal {
		f.source.Close()
		return
	}
	go f.source.Close()
}
