package codemap

import (
	"bytes"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// JIT is a runtime that compiles code as it runs, and can keep frame pointers in it.
type JIT struct {
	// Advice says how to make it name its code.
	Advice string
	// SkipsFrames says that it keeps no frame pointers as it was started, so callers may be missing.
	SkipsFrames bool
	// NamesAtExit says that its map will be whole only when it ends.
	NamesAtExit bool
}

// jitRuntime has the options that set the fields of JIT, where it takes one.
type jitRuntime struct {
	files                     []string // their names, up to the first dot
	advice                    string
	framePointers, namesLater string
}

var jitRuntimes = []jitRuntime{
	{files: []string{"node", "nodejs", "libnode"}, advice: "run node with --perf-basic-prof --interpreted-frames-native-stack"},
	{
		files: []string{"libjvm"}, framePointers: "-XX:+PreserveFramePointer", namesLater: "-XX:+DumpPerfMapAtExit",
		// Only a method that is compiled, and not inlined, has a place in the map.
		advice: "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -Xcomp -XX:-Inline",
	},
	{
		files: []string{"mono", "mono-sgen", "libmonosgen-2"}, framePointers: "disable_omit_fp", namesLater: "--jitmap",
		advice: "set MONO_DEBUG=disable_omit_fp and run mono with --jitmap",
	},
	{files: []string{"libcoreclr"}, advice: "set DOTNET_PerfMapEnabled=1"},
	{files: []string{"libjulia-internal"}, advice: "set ENABLE_JITPROFILING=1"},
}

// detectJIT returns nil for a process that has none of those runtimes.
func detectJIT(pid int, mappings []*Mapping) *JIT {
	for _, m := range mappings {
		name, _, _ := strings.Cut(path.Base(m.Path), ".")
		for _, r := range jitRuntimes {
			if slices.Contains(r.files, name) {
				return &JIT{
					Advice:      r.advice,
					SkipsFrames: r.framePointers != "" && !startedWith(pid, r.framePointers),
					NamesAtExit: r.namesLater != "" && startedWith(pid, r.namesLater),
				}
			}
		}
	}
	return nil
}

// JITDump returns the path of the process's jitdump file, or "". A runtime maps it as code, for
// a profiler to find.
func (h History) JITDump() string {
	for _, s := range slices.Backward(h.snapshots) {
		for _, m := range s.mappings {
			if isDump, _ := path.Match("jit-*.dump", path.Base(m.Path)); isDump {
				return m.Path
			}
		}
	}
	return ""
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
