package testrig

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

// The sources, as --source takes them.
const (
	Probes = "probes"
	Agent  = "agent"
)

// source is what Command passes as --source, unless it is empty.
var source string

// MainOnBothSources is Main, but runs the tests twice: every command that gpumemtop launches
// is traced through the probes, and then through the agent. GPUMEMTOP_TEST_SOURCE chooses one.
func MainOnBothSources(m *testing.M) {
	runThenClean(func() (status int) {
		for _, source = range []string{Probes, Agent} {
			if only := os.Getenv("GPUMEMTOP_TEST_SOURCE"); only != "" && only != source {
				continue
			}
			if m.Run() != 0 {
				fmt.Println("The failures above are with --source", source)
				status = 1
			}
		}
		return status
	})
}

// ThroughAgent reports whether this is the agent's turn of MainOnBothSources.
func ThroughAgent() bool { return source == Agent }

// ProbesOnly skips a test in the agent's turn.
func ProbesOnly(t testing.TB) {
	t.Helper()
	if ThroughAgent() {
		t.Skip("has nothing to do with the agent")
	}
}

func withSource(args []string) []string {
	launches := len(args) > 0 && (args[0] == "run" || args[0] == "verify" || args[0] == "record" && slices.Contains(args, "--"))
	if source == "" || !launches {
		return args
	}
	return slices.Concat(args[:1], []string{"--source", source}, args[1:])
}
