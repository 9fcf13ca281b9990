package codemap

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/fixture"
)

func TestFindGivesTheMappingOfItsTimeOrNone(t *testing.T) {
	var history History
	look := func(time uint64, path string) {
		mappings := []*Mapping{{Start: 0x1000, End: 0x2000, Path: path, Module: new(Module)},
			{Start: 0x9000, End: 0xa000, Path: "[uprobes]"}}
		history, _ = history.withSnapshot(&snapshot{time, time + 1, mappings})
	}
	load := func(time uint64) {
		history = history.withChange(capture.CodeChange{Time: time, Start: 0x1000, Length: 0x1000})
	}
	look(10, "a")
	load(20) // gone again before any look
	load(30)
	look(40, "c")
	for time, want := range map[uint64]string{5: "a", 15: "a", 25: "", 35: "c", 45: "c"} {
		mapping, err := history.Find(0x1800, time)
		if want == "" && !errors.Is(err, ErrNotSeen) || want != "" && (err != nil || mapping.Path != want) {
			t.Errorf("at %d: got %+v and %v, want %q", time, mapping, err, want)
		}
	}
	if _, err := history.Find(0x9000-1, 45); !errors.Is(err, ErrTrampoline) {
		t.Errorf("at the trampoline: %v", err)
	}
}

func TestFilesOutliveTheProcessUntilClose(t *testing.T) {
	dir := t.TempDir()
	fixture.Shell(t, dir, "cp /bin/cat .")
	cmd := exec.Command(dir + "/cat")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// Its echo shows that it has finished loading.
	if _, err := stdin.Write([]byte{0}); err != nil {
		t.Fatal(err)
	}
	if _, err := stdout.Read([]byte{0}); err != nil {
		t.Fatal(err)
	}
	modules := NewModules()
	p := NewProcess(1, modules, nil, func(job func()) { job() })
	p.SetPID(cmd.Process.Pid)
	for range 2 * maxSnapshots {
		p.Look()
	}
	if err := errors.Join(stdin.Close(), cmd.Wait(), os.Remove(dir+"/cat")); err != nil {
		t.Fatal(err)
	}
	p.Look()
	mapping, err := p.History().Find(p.key.StartCode, capture.Now())
	if err != nil || p.PID() != 0 {
		t.Fatalf("got %v; PID %d", err, p.PID())
	}
	if file, err := mapping.Module.ELF(); err != nil || file.BuildID != fixture.Parse(fixture.Read(t, "/bin/cat")).BuildID {
		t.Errorf("the deleted program: %v", err)
	}
	if p.Close(); modules.openFiles != 0 || mapping.Module.Readable() {
		t.Errorf("%d files are still open", modules.openFiles)
	}
}
