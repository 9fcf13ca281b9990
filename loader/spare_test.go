package loader

import (
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/source"
)

func TestWhoIsSpared(t *testing.T) {
	s := screen{exclude: source.Exclusions{UIDs: []uint32{7}, Cgroups: []string{"/jobs/a/"}}}
	for words, reasons := range map[string][]*reason{
		"valgrind": {s.atBirth("/usr/libexec/valgrind/memcheck-amd64-linux", nil),
			s.atBirth("/none-arm64-linux (deleted)", nil)},
		"qemu-user":        {s.atBirth("/usr/bin/qemu-aarch64-static", nil)},
		"GPUMEMTOP_IGNORE": {s.atBirth("/app", []byte("A=1\x00GPUMEMTOP_IGNORE=1\x00"))},
		"user":             {s.judge(standing{uid: 7})},
		"cgroup": {s.judge(standing{cgroups: []string{"/jobs/a"}}),
			s.judge(standing{cgroups: []string{"/", "/jobs/a/step"}})},
		"debugger (rr)": {s.judge(standing{debugger: "rr"})},
		"seccomp":       {s.judge(standing{confined: true})},
	} {
		for i, found := range reasons {
			if found == nil || !strings.Contains(found.detail, words) || found.remedy == "" {
				t.Errorf("%s, case %d: %+v", words, i, found)
			}
		}
	}
	for i, found := range []*reason{
		s.atBirth("/usr/bin/qemu-system-x86_64", []byte("NOT_GPUMEMTOP_IGNORE=1\x00GPUMEMTOP_IGNORE=0")),
		s.judge(standing{uid: 8, cgroups: []string{"/jobs/ab", "/jobs"}}),
	} {
		if found != nil {
			t.Errorf("case %d is spared: %+v", i, found)
		}
	}
}
