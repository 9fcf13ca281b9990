package codemap

import (
	"bytes"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
)

// JIT is a runtime that compiles code as it runs, and can keep frame pointers in it.
type JIT struct {
	// Advice says how to make it write a perf map.
	Advice string
	// SkipsFrames says that it keeps no frame pointers as it was started, so callers may be missing.
	SkipsFrames bool
	// NamesAtExit says that it will write its map when it ends.
	NamesAtExit bool
}

const (
	nodeAdvice = "run node with --perf-basic-prof --interpreted-frames-native-stack"
	javaAdvice = "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, " +
		"and with -Xcomp -XX:-Inline for methods that it would interpret or inline"
)

// jitAdvice is keyed by the names of the runtimes' files, up to the first dot.
var jitAdvice = map[string]string{
	"node": nodeAdvice, "nodejs": nodeAdvice, "libnode": nodeAdvice,
	"libjvm":    javaAdvice,
	"mono-sgen": "run mono with --jitmap", "libmonosgen-2": "run mono with --jitmap",
	"libcoreclr":        "set DOTNET_PerfMapEnabled=1",
	"libjulia-internal": "set ENABLE_JITPROFILING=1, and write its names to /tmp/perf-PID.map",
}

// detectJIT returns nil for a process that has none of those runtimes.
func detectJIT(pid int, mappings []*Mapping) *JIT {
	for _, m := range mappings {
		name, _, _ := strings.Cut(path.Base(m.Path), ".")
		switch advice := jitAdvice[name]; advice {
		case "":
		case javaAdvice:
			return &JIT{
				Advice: advice, SkipsFrames: !startedWith(pid, "-XX:+PreserveFramePointer"), NamesAtExit: startedWith(pid, "-XX:+DumpPerfMapAtExit"),
			}
		default:
			return &JIT{Advice: advice}
		}
	}
	return nil
}

// startedWith looks in the arguments and in the environment.
func startedWith(pid int, option string) bool {
	const limit = 2 << 20
	for _, name := range []string{"/cmdline", "/environ"} {
		file, err := os.Open("/proc/" + strconv.Itoa(pid) + name)
		if err != nil {
			continue
		}
		text, _ := io.ReadAll(io.LimitReader(file, limit))
		if file.Close(); bytes.Contains(text, []byte(option)) {
			return true
		}
	}
	return false
}

// IsGenerated reports whether code was made in memory, and so has no file behind it.
func (m *Mapping) IsGenerated() bool {
	return m.Path == "" || strings.HasPrefix(m.Path, "[anon") || strings.HasPrefix(m.Path, "/memfd:doublemapper") ||
		strings.HasPrefix(m.Path, "/memfd:julia")
}
