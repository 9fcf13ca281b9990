package procs

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// Find returns the running processes that go by a name. It leaves out our own process and
// its ancestors, whose commands may well have the name in them.
func Find(name string) ([]int, error) {
	ours := Ancestors(os.Getpid())
	var found []int
	for _, stat := range everyStat() {
		if slices.Contains(ours, stat.PID) || stat.State == "Z" {
			continue
		}
		command, _ := commandAndCgroups(stat.PID)
		if len(command) > 0 && GoesBy(&events.Process{Name: stat.Comm, Command: command}, name) {
			found = append(found, stat.PID)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no running process is named %q: `ps -e` lists them", name)
	}
	return found, nil
}

// GoesBy reports whether a name is that of a process, of its program, or of the script or
// module that it interprets: "python3 -u work/train.py" goes by python3, train.py and train.
func GoesBy(process *events.Process, name string) bool {
	if process.Name == name || len(process.Command) == 0 {
		return name != "" && process.Name == name
	}
	program := process.Command[0]
	if program == name || path.Base(program) == name {
		return true
	}
	script := scriptOf(process.Command)
	base := path.Base(script)
	return script != "" && (script == name || base == name || strings.TrimSuffix(base, path.Ext(base)) == name)
}

var interpreters = []string{
	"python", "pypy", "node", "julia", "ruby", "perl", "Rscript", "mono", "dotnet", "java", "sh", "bash", "zsh",
}

// scriptOf returns an interpreter's first argument that is no option. An editor that has
// the same file open is not running it.
func scriptOf(command []string) string {
	if !slices.Contains(interpreters, strings.TrimRight(path.Base(command[0]), "0123456789.")) {
		return ""
	}
	for _, argument := range command[1:] {
		if argument == "-c" || argument == "-e" { // the program itself follows
			return ""
		}
		if !strings.HasPrefix(argument, "-") {
			return argument
		}
	}
	return ""
}
