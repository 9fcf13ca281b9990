package outfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
)

// WriteWhole gives the file all that render writes, and closes it. If that fails,
// on a full disk for instance, a regular file stays as it was.
func (f *File) WriteWhole(render func(io.Writer) error) error {
	if f.file != nil {
		return errors.Join(Buffered(f, render), f.Close())
	}
	var draft *os.File
	target := f.path
	err := invoker.Do(func() (err error) {
		if resolved, err := filepath.EvalSymlinks(f.path); err == nil {
			target = resolved
		}
		if draft, err = f.newDraft(filepath.Dir(target)); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			draft, err = f.newDraft(os.TempDir())
		}
		return err
	})
	if err != nil {
		return f.failure(err)
	}
	defer draft.Close()
	// render keeps our own rights: it may read from root's socket.
	unwritten := Buffered(&File{path: f.path, file: draft}, render)
	return invoker.Do(func() error {
		defer os.Remove(draft.Name()) //nolint:errcheck // it is gone after a rename
		if unwritten != nil {
			return unwritten
		}
		return f.failure(f.adopt(draft, target))
	})
}

func (f *File) adopt(draft *os.File, target string) error {
	// Some file systems report a full disk only now.
	if err := draft.Sync(); err != nil {
		return err
	}
	if f.canStandFor(draft, target) && os.Rename(draft.Name(), target) == nil {
		return nil
	}
	return f.copyIn(draft)
}

// Buffered lets render write in small pieces.
func Buffered(w io.Writer, render func(io.Writer) error) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if err := render(out); err != nil {
		return err
	}
	return out.Flush()
}

// newDraft makes a file that no more people can read than the one that it will replace.
func (f *File) newDraft(folder string) (*os.File, error) {
	mode := f.mode
	if _, err := os.Stat(f.path); err == nil {
		mode = 0o600
	}
	return os.OpenFile(filepath.Join(folder, ".gpumemtop-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
}

// canStandFor gives the draft the old file's owner and mode. It reports false where
// a rename would still change more than the contents, as for a file with other links.
func (f *File) canStandFor(draft *os.File, path string) bool {
	var old unix.Stat_t
	if err := unix.Lstat(path, &old); err != nil {
		return true
	}
	return old.Mode&unix.S_IFMT == unix.S_IFREG && old.Nlink == 1 &&
		draft.Chown(int(old.Uid), int(old.Gid)) == nil && draft.Chmod(f.modeFor(os.FileMode(old.Mode))) == nil
}

// copyIn reserves the room before it changes the first byte.
func (f *File) copyIn(draft *os.File) error {
	info, err := draft.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, f.mode)
	if err != nil {
		return err
	}
	defer file.Close()
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, max(info.Size(), 1))
	if err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	f.restrict(file)
	if _, err := io.Copy(file, io.NewSectionReader(draft, 0, info.Size())); err != nil {
		return err
	}
	return errors.Join(file.Truncate(info.Size()), file.Close())
}
