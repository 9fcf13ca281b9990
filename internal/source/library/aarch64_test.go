package library

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlacesOnArm64(t *testing.T) {
	for source, want := range map[string]struct{ probe, second int }{
		"cbz x0, 1f; 1: ret":                       {0, 0},
		"bti c; cmp x0, #1; b.eq 1f; 1: ret":       {8, 4},
		"nop; tbnz w0, #3, 1f; 1: ret":             {4, 4},
		"paciasp; cbz x0, 1f; 1: ret":              {0, 4},
		"mov x0, x1; b 1f; 1: ret":                 {0, 4},
		"bti c; 1: cbz x0, 2f; b 1b; 2: ret":       {0, 4},
		"1: bti c; cbz x0, 2f; bl 1b; 2: ret":      {4, 4},
		"br x1; ret":                               {0, 0},
		"stp x29, x30, [sp, #-16]!; bl 1f; 1: nop": {0, 4},
	} {
		path := filepath.Join(t.TempDir(), "code")
		assemble := exec.Command("sh", "-ec", `aarch64-linux-gnu-as -march=armv8.5-a -o "$0"; aarch64-linux-gnu-objcopy -O binary "$0"`, path)
		assemble.Stdin = strings.NewReader(source + "\n")
		if said, err := assemble.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		code := read(t, path)
		if probe, second := arm64ProbeOffset(code), arm64SecondInstruction(code); probe != want.probe || second != want.second {
			t.Errorf("%s: the probe is at %d and the spare place at %d, want %+v", source, probe, second, want)
		}
	}
}
