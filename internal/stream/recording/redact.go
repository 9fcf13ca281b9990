package recording

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

var errRedactCheckpoint = errors.New("cannot redact a stream that starts with a checkpoint, which has names inside it")

// directories matches all but the last element of each path in a sentence.
var directories = regexp.MustCompile(`(^|[\s"'(\[<=:,])(?:~|\.{1,2})?/(?:[^"'\n:,)\]>]*/)?`)

func withoutDirectories(sentence string) string { return directories.ReplaceAllString(sentence, "$1") }

func baseName(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(name)
}

// installed matches the parts of a path that are the same on every machine, and by
// which findings tell a library's frames from the user's own. The first match counts.
var installed = []*regexp.Regexp{
	regexp.MustCompile(`/(site|dist)-packages/([^/]+/)?`),
	regexp.MustCompile(`/lib-dynload/|/include/(c\+\+|hip)/|/CL/|/rustc/|/pkg/mod/|/\.cargo/registry/|internal/workload/(cl/|tally/)?`),
	regexp.MustCompile(`/lib/python3`),
	regexp.MustCompile(`^(/usr)?/(lib|lib64|include)/|^/usr/local/cuda|^/opt/rocm`),
}

// framePath keeps a file's name and, if it is installed software, the sign of that:
// /home/ana/env/lib/python3.12/site-packages/torch/nn/module.py becomes
// /site-packages/torch/module.py.
func framePath(name string) string {
	directory, base := path.Split(name)
	for _, pattern := range installed {
		if sign := pattern.FindString(directory); sign != "" {
			return path.Join(sign, base)
		}
	}
	return base
}

func baseNames(names []string) (bases []string) {
	for _, name := range names {
		bases = append(bases, baseName(name))
	}
	return bases
}

// programName cuts at the first space, as a program may rewrite its first
// argument into a whole title with arguments and user names.
func programName(title string) string {
	name, _, _ := strings.Cut(title, " ")
	if name != title && strings.Contains(name, "/") {
		return "" // perhaps only the start of a directory
	}
	return baseName(name)
}

// redacted returns a detail without arguments, directories, or the names of users,
// hosts and containers. It leaves the original as it was.
func redacted(detail events.Detail) (events.Detail, error) {
	switch d := detail.(type) {
	case *events.Start:
		start := *d
		start.Host = ""
		return &start, nil
	case *events.Process:
		return redactedProcess(*d), nil
	case *events.Stack:
		return redactedStack(*d), nil
	case *events.Libraries:
		return &events.Libraries{Paths: baseNames(d.Paths)}, nil
	case *events.Gap:
		gap := *d
		gap.Detail = withoutDirectories(gap.Detail)
		return &gap, nil
	case *events.Survivors:
		survivors := &events.Survivors{}
		for _, child := range d.Children {
			survivors.Children = append(survivors.Children, events.Survivor{PID: child.PID, Name: programName(child.Name)})
		}
		return survivors, nil
	case *events.Checkpoint:
		return nil, errRedactCheckpoint
	}
	return detail, nil
}

func redactedProcess(p events.Process) *events.Process {
	p.User, p.Name = "", programName(p.Name)
	if len(p.Command) > 0 {
		p.Command = []string{programName(p.Command[0])}
	}
	if p.Container != nil {
		p.Container = &events.Container{ID: p.Container.ID}
	}
	return &p
}

func redactedStack(s events.Stack) *events.Stack {
	frames := s.Frames
	s.Frames, s.Note = nil, withoutDirectories(s.Note)
	for _, frame := range frames {
		frame.File, frame.Module = framePath(frame.File), framePath(frame.Module)
		frame.Function = withoutDirectories(frame.Function) // a lambda may be named by its file
		s.Frames = append(s.Frames, frame)
	}
	return &s
}
