package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestOneUsersDeadMountCostsTheOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const victim, neighbour = 1000, 1001
		mountReturns, late := make(chan struct{}), make(chan int, 1000)
		dead := func() (int, error) { <-mountReturns; return 7, nil }
		began := time.Now()
		for range cap(late) {
			if _, err := Wait(victim, dead, func(result int, _ error) { late <- result }); !errors.Is(err, ErrHung) {
				t.Fatalf("got %v", err)
			}
		}
		if waited := time.Since(began); waited > 10*time.Second {
			t.Errorf("the dead mount held us up for %s", waited)
		}
		slow := func() (int, error) { time.Sleep(Patience / 2); return 8, nil }
		if got, err := Wait(neighbour, slow, nil); got != 8 || err != nil {
			t.Errorf("the neighbour got %d and %v", got, err)
		}
		close(mountReturns)
		if synctest.Wait(); len(late) != maxHungPerUser || <-late != 7 {
			t.Errorf("%d threads were held", len(late))
		}
		if got, err := Wait(victim, slow, nil); got != 8 || err != nil {
			t.Errorf("once the mount was back, its user got %d and %v", got, err)
		}
	})
}

// flaky fails its first read, after an hour.
type flaky struct {
	io.Closer
	reads int
}

func (f *flaky) ReadAt(data []byte, _ int64) (int, error) {
	if f.reads++; f.reads == 1 {
		time.Sleep(time.Hour)
		return 0, unix.EIO
	}
	return len(data), nil
}

func TestAFileRecoversFromAHungReadThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(flaky)
		file := &File{source: source}
		for range 2 {
			if _, err := file.ReadAt(make([]byte, 1), 0); !errors.Is(err, ErrHung) || !file.Hung() {
				t.Fatalf("got %v", err)
			}
		}
		time.Sleep(2 * time.Hour)
		if _, err := file.ReadAt(make([]byte, 1), 0); err != nil || source.reads != 2 {
			t.Errorf("read %d got %v", source.reads, err)
		}
	})
}

func TestRootOpensOnlyRegularFilesWithinIt(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	root, err := OpenRoot(dir)
	// The file is empty, and so has no blocks, like any file on some FUSE mounts.
	err = errors.Join(err, os.WriteFile(in("file"), nil, 0o600), unix.Mkfifo(in("fifo"), 0o600),
		os.Symlink("/file", in("inside")), os.Symlink("/bin/cat", in("outside")))
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for path, want := range map[string]bool{"/inside": true, "/fifo": false, "/outside": false, "../../../../bin/cat": false, "/": false} {
		file, err := root.Open(path)
		if err == nil {
			file.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
