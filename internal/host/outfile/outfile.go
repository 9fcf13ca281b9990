// Package outfile writes to the file that a user names, with that user's rights.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
)

// File is known to be writable, and is not changed before the first Write. So a
// run that fails before it has anything to say leaves all as it was.
type File struct {
	path     string
	mode     os.FileMode
	file     *os.File
	borrowed bool // a standard stream, which stays open
}

// Prepare checks that path can be written; "-" is standard output. A new file
// gets mode, and an old one loses the rights that mode denies to all but its owner.
func Prepare(path string, mode os.FileMode) (*File, error) {
	f := &File{path: path, mode: mode}
	switch path {
	case "-", "/dev/stdout":
		f.file, f.borrowed = os.Stdout, true
	case "/dev/stderr":
		f.file, f.borrowed = os.Stderr, true
	default:
		if err := invoker.Do(f.probe); err != nil {
			return nil, f.failure(err)
		}
	}
	return f, nil
}

func (f *File) probe() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
		if errors.Is(err, fs.ErrExist) {
			return nil // a link to a file that is yet to be made
		}
		if err != nil {
			return err
		}
		return errors.Join(file.Close(), os.Remove(f.path))
	}
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		f.file = file // the reader of a pipe would take a close for the end
		return nil
	}
	return file.Close()
}

// IsTerminal reports whether what is written would be shown on a terminal.
func (f *File) IsTerminal() bool { return f.file != nil && term.IsTerminal(int(f.file.Fd())) }

// Stream returns the pipe or terminal that will be written to, or nil for a regular file.
func (f *File) Stream() *os.File { return f.file }

// Is reports whether writing would change the open file other.
func (f *File) Is(other *os.File) bool {
	theirs, err := other.Stat()
	return err == nil && f.isFile(theirs)
}

func (f *File) isFile(theirs fs.FileInfo) bool {
	ours, err := os.Stat(f.path)
	if f.file != nil {
		ours, err = f.file.Stat()
	}
	return err == nil && ours.Mode().IsRegular() && os.SameFile(ours, theirs)
}

// IsAt reports whether writing would change, or make, the regular file at a path.
func (f *File) IsAt(path string) bool {
	theirs, err := os.Stat(path)
	if err != nil {
		ours, _ := filepath.Abs(f.path)
		other, _ := filepath.Abs(path)
		return ours == other
	}
	return f.isFile(theirs)
}

// Write replaces the file's old contents at its first call.
func (f *File) Write(data []byte) (int, error) {
	if f.file == nil {
		if err := invoker.Do(f.replace); err != nil {
			return 0, f.failure(err)
		}
	}
	n, err := f.file.Write(data)
	return n, f.failure(err)
}

func (f *File) replace() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, f.mode)
	if err != nil {
		return err
	}
	f.file = file
	f.restrict(file)
	return nil
}

// modeFor keeps an old file's mode, unless what is written is for its owner alone.
func (f *File) modeFor(old os.FileMode) os.FileMode {
	if f.mode&0o077 == 0 && old&0o077 != 0 {
		return f.mode
	}
	return old.Perm()
}

func (f *File) restrict(file *os.File) {
	if info, err := file.Stat(); err == nil && f.modeFor(info.Mode()) != info.Mode().Perm() {
		// Some file systems have no modes, and only a file's owner may change its own.
		_ = file.Chmod(f.mode)
	}
}

// Close finishes the file, if anything was written.
func (f *File) Close() error {
	if f.file == nil || f.borrowed {
		return nil
	}
	return f.failure(f.file.Close())
}

func (f *File) failure(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("write %s: %w", f.path, err)
}
