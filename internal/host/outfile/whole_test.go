package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func writeWhole(t *testing.T, path, text string, failure error) error {
	t.Helper()
	file, err := Prepare(path, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	return file.WriteWhole(func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, failure)
	})
}

func assertHolds(t *testing.T, path, want string, neighbours int) {
	t.Helper()
	got, err := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if string(got) != want || len(entries) != 1+neighbours {
		t.Errorf("%s holds %.20q (%v), not %.20q; its folder has %v", path, got, err, want, entries)
	}
}

func TestAWholeFileKeepsItsModeAndLinks(t *testing.T) {
	dir := t.TempDir()
	path := dir + "/report"
	if err := errors.Join(os.WriteFile(path, []byte("the old report"), 0o640), os.Symlink("report", dir+"/soft")); err != nil {
		t.Fatal(err)
	}
	if err := writeWhole(t, dir+"/soft", "second", nil); err != nil {
		t.Fatal(err)
	}
	assertHolds(t, path, "second", 1)
	if err := errors.Join(os.Link(path, dir+"/hard"), writeWhole(t, path, "third", nil)); err != nil {
		t.Fatal(err)
	}
	assertHolds(t, dir+"/hard", "third", 2)
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is now %v", info.Mode())
	}
	if err := writeWhole(t, path, strings.Repeat("x", 1<<20), io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the renderer's failure became %v", err)
	}
	assertHolds(t, path, "third", 2)
}

func TestAFullDiskLeavesTheOldReport(t *testing.T) {
	testrig.NeedRoot(t)
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }()
	path := dir + "/report"
	if err := writeWhole(t, path, "good", nil); err != nil {
		t.Fatal(err)
	}
	if err := writeWhole(
		t,
		path,
		strings.Repeat("x", 1<<20),
		nil,
	); !errors.Is(err, syscall.ENOSPC) ||
		!strings.Contains(err.Error(), path) {
		t.Errorf("the error is %v", err)
	}
	assertHolds(t, path, "good", 0)

	// With a second link the draft, which fits, is copied in, for which there is no room.
	if err := os.Link(path, dir+"/link"); err != nil {
		t.Fatal(err)
	}
	if err := writeWhole(t, path, strings.Repeat("x", 200<<10), nil); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("the error is %v", err)
	}
	assertHolds(t, path, "good", 1)
}
