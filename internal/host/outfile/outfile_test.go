package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNothingChangesBeforeTheFirstWrite(t *testing.T) {
	dir := t.TempDir()
	old, fresh := filepath.Join(dir, "old"), filepath.Join(dir, "fresh")
	if err := os.WriteFile(old, []byte("an older, longer file"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{old, fresh} {
		before, beforeErr := os.ReadFile(path)
		file, err := Prepare(path, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if after, err := os.ReadFile(path); string(after) != string(before) || errors.Is(err, fs.ErrNotExist) != (beforeErr != nil) {
			t.Errorf("%s became %q (%v)", path, after, err)
		}
		_, err = file.Write([]byte("new"))
		if err = errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		info, _ := os.Stat(path)
		if after, _ := os.ReadFile(path); string(after) != "new" || info.Mode().Perm() != 0o600 {
			t.Errorf("%s holds %q with mode %v", path, after, info.Mode())
		}
	}
}

func TestAPathThatCannotBeWrittenIsRefusedAtOnce(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir: "is a directory", dir + "/no/such": "no such file or directory"} {
		if _, err := Prepare(path, 0o600); err == nil || !strings.HasSuffix(err.Error(), path+": "+want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAFileIsRecognisedUnderAnotherName(t *testing.T) {
	dir := t.TempDir()
	input, err := os.Create(filepath.Join(dir, "input"))
	if err = errors.Join(err, os.Link(input.Name(), dir+"/hard"), os.Symlink("input", dir+"/soft")); err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	for name, want := range map[string]bool{"input": true, "hard": true, "soft": true, "other": false} {
		if file, err := Prepare(filepath.Join(dir, name), 0o600); err != nil || file.Is(input) != want {
			t.Errorf("%s: not %v (%v)", name, want, err)
		}
	}
}
