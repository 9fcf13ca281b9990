package procs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a command that lives until its stdin is closed.
func start(t *testing.T, cmd *exec.Cmd) (pid int, stdin io.Closer) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return cmd.Process.Pid, stdin
}

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func startHeadless(t *testing.T, root string) (pid int, stdin io.Closer) {
	t.Helper()
	output, err := exec.Command("gcc", "-Wall", "-Werror", "-static", "-pthread", "-o", root+"/head  less", "testdata/headless.c").
		CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	cmd := &exec.Cmd{
		Path:        "/head  less",
		Args:        []string{"headless", "an argument"},
		Dir:         "/",
		SysProcAttr: &syscall.SysProcAttr{Chroot: root},
	}
	pid, stdin = start(t, cmd)
	waitFor(t, "the main thread's exit", func() bool {
		return strings.Contains(readStart(fmt.Sprintf("/proc/%d/stat", pid), 100), ") Z ")
	})
	return pid, stdin
}

func TestDescribeInAnotherPIDNamespace(t *testing.T) {
	testrig.NeedRoot(t)
	cmd := exec.Command("cat", "-", "", "x y")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	before := time.Now()
	pid, _ := start(t, cmd)
	var info Info
	waitFor(t, "the command and its user's name", func() bool {
		info, _ = Describe(pid)
		return len(info.Command) > 0 && info.User == "nobody"
	})
	if info.PID != pid || info.NSPID != 1 || info.PPID != os.Getpid() || info.UID != 65534 || info.Name != "cat" || info.Zombie {
		t.Errorf("got %+v", info)
	}
	if !slices.Equal(info.Command, cmd.Args) {
		t.Errorf("command %q, want %q", info.Command, cmd.Args)
	}
	if info.Started.Before(before.Add(-2*tick)) || info.Started.After(time.Now().Add(time.Second)) {
		t.Errorf("started at %v, want just after %v", info.Started, before)
	}
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	if _, err := Describe(pid); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its exit: %v", err)
	}
}

func TestProcessOutlivesItsMainThread(t *testing.T) {
	testrig.NeedRoot(t)
	root := t.TempDir()
	pid, stdin := startHeadless(t, root)
	must(t, os.Remove(root+"/head  less"))

	info, err := Describe(pid)
	must(t, err)
	if info.Zombie || !slices.Equal(info.Command, []string{"headless", "an argument"}) {
		t.Errorf("got %+v", info)
	}
	mappings, err := Mappings(pid)
	must(t, err)
	code := mappings[slices.IndexFunc(mappings, func(m Mapping) bool { return m.Executable })]
	if code.Path != root+"/head  less" || !code.Deleted {
		t.Fatalf("got %+v", code)
	}
	file, err := OpenMapped(pid, code.Start, code.End)
	must(t, err)
	defer file.Close()
	var stat unix.Stat_t
	must(t, unix.Fstat(int(file.Fd()), &stat))
	if data, _ := io.ReadAll(file); !strings.HasPrefix(string(data), "\x7fELF") || stat.Ino != code.Inode {
		t.Errorf("read %d bytes of inode %d, want the program, inode %d", len(data), stat.Ino, code.Inode)
	}

	must(t, stdin.Close())
	waitFor(t, "the last thread's exit", func() bool { info, _ := Describe(pid); return info.Zombie })
	if _, err := Mappings(pid); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a zombie's mappings: %v", err)
	}
}

func TestOpenInRoot(t *testing.T) {
	testrig.NeedRoot(t)
	root := t.TempDir()
	pid, _ := startHeadless(t, root)
	writeFiles(t, root, map[string]string{"etc/passwd": "inside"})
	must(t, os.Symlink("/etc/passwd", root+"/absolute"))
	must(t, os.Symlink("../../../../../etc/passwd", root+"/relative"))
	must(t, unix.Mkfifo(root+"/fifo", 0o600))
	must(t, unix.Mknod(root+"/null", unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))))

	for _, path := range []string{"/etc/passwd", "/absolute", "relative", "/../../etc/passwd"} {
		file, err := OpenInRoot(pid, path)
		must(t, err)
		if data, _ := io.ReadAll(file); string(data) != "inside" {
			t.Errorf("%s: read %.20q", path, data)
		}
		file.Close()
	}
	for path, want := range map[string]error{"/fifo": safefile.ErrNotRegular, "/null": safefile.ErrNotRegular, "/etc": safefile.ErrNotRegular, "/bin/sh": fs.ErrNotExist} {
		if _, err := OpenInRoot(pid, path); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
	if _, err := OpenInRoot(os.Getpid(), "/proc/version"); !errors.Is(err, safefile.ErrNotRegular) {
		t.Errorf("a file of the kernel's: %v", err)
	}
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

const sampleMaps = `7f00a000-7f00c000 r-xp 00026000 103:02 917521      /opt/a  b/lib\012x.so (deleted)
7f00c000-7f00d000 rw-p 00000000 00:00 0 
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0                  [vsyscall]
`

func TestAListingThatAnExitCutsShortIsRefused(t *testing.T) {
	pid, _ := start(t, exec.Command("cat"))
	waitFor(t, "its libraries", func() bool { mappings, _ := Mappings(pid); return len(mappings) > 10 })
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	must(t, err)
	defer maps.Close()
	first := make([]byte, 1)
	_, err = maps.Read(first)
	must(t, err)
	must(t, unix.Kill(pid, unix.SIGKILL))
	must(t, unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	if got, err := wholeMappings(io.MultiReader(bytes.NewReader(first), maps)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestParseMappings(t *testing.T) {
	got, err := parseMappings(strings.NewReader(sampleMaps))
	must(t, err)
	want := []Mapping{
		{
			Start:      0x7f00a000,
			End:        0x7f00c000,
			Offset:     0x26000,
			Executable: true,
			Device:     0x10302,
			Inode:      917521,
			Path:       "/opt/a  b/lib\nx.so",
			Deleted:    true,
		},
		{Start: 0x7f00c000, End: 0x7f00d000},
		{Start: 0xffffffffff600000, End: 0xffffffffff601000, Executable: true, Path: "[vsyscall]"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func FuzzParseMappings(f *testing.F) {
	f.Add(sampleMaps)
	f.Fuzz(func(t *testing.T, text string) {
		mappings, _ := parseMappings(strings.NewReader(text))
		for _, mapping := range mappings {
			if mapping.End < mapping.Start {
				t.Errorf("accepted %+v", mapping)
			}
		}
	})
}
