package origin

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

const cellPrefix = "cell ["

// CellName is the File of a frame in the notebook cell that ran as In[count].
func CellName(count int) string { return fmt.Sprintf("%s%d]", cellPrefix, count) }

// IsCellFile reports whether IPython's kernel made a file name up. It changes with each edit.
func IsCellFile(file string) bool {
	return strings.HasPrefix(path.Base(path.Dir(file)), "ipykernel_") || strings.HasPrefix(file, "<ipython-input-")
}

// BareName drops the return type, template arguments and parameters of a C++ name.
func BareName(function string) string {
	if strings.Contains(function, ".(*") { // a Go method
		return function
	}
	function = strings.TrimPrefix(function, "<") // Rust's <T as Trait>
	function = strings.ReplaceAll(function, "(anonymous namespace)::", "")
	if end := strings.IndexAny(function, "(<"); end > 0 {
		function = function[:end]
	}
	if name, _, found := strings.Cut(function, " as "); found {
		return name
	}
	return function[strings.LastIndexByte(function, ' ')+1:]
}

// ShortName is as much of a frame's function as a person needs. It is empty for the top level of a Python file.
func ShortName(f events.Frame) string {
	name := f.Function
	switch {
	case f.Python:
		const nested = ".<locals>."
		// Before 3.12 a comprehension is a function of its own.
		for _, suffix := range []string{"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", nested, "<module>"} {
			name = strings.TrimSuffix(name, suffix)
		}
		if i := strings.LastIndex(name, nested); i >= 0 {
			return name[i+len(nested):]
		}
		return name
	case strings.HasSuffix(f.File, ".go"):
		qualifier, _, _ := strings.Cut(name, "[")
		return name[strings.LastIndexByte(qualifier, '/')+1:] // a package's name will do for its path
	}
	return BareName(name)
}

// taskOf says what a framework's own thread is doing in a frame, if that is known. It stands in where
// no line of the user's is on the stack.
func taskOf(f *events.Frame) string {
	if strings.HasPrefix(f.Function, "xla::Autotuner") {
		return "XLA's autotuner"
	}
	name, found := strings.CutPrefix(f.Function, "torch::autograd::")
	if !found {
		return ""
	}
	if step, isStep := strings.CutSuffix(BareName(name), "::apply"); isStep {
		return fmt.Sprintf("the backward pass (%s)", strings.TrimPrefix(step, "generated::"))
	}
	if strings.HasPrefix(name, "Engine::") {
		return "the backward pass"
	}
	return ""
}

// Describe writes a frame as "function (file:line)", or as much of that as is known.
func Describe(f events.Frame) string {
	const longName = 60
	if task := taskOf(&f); task != "" {
		return task
	}
	function, where := f.Function, place(&f)
	if f.Python || strings.HasSuffix(f.File, ".go") || len(function) > longName {
		function = ShortName(f)
	}
	if function == "" || where == "" {
		return function + where
	}
	return fmt.Sprintf("%s (%s)", function, where)
}

func place(f *events.Frame) string {
	file := path.Base(f.File)
	if IsCellFile(f.File) {
		file = "notebook cell"
	}
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", file, f.Line)
	case f.File != "":
		return file
	case f.Module == "" || f.Module == JITModule && f.Function != "":
		return ""
	case f.Function == "" && f.Module != JITModule:
		return fmt.Sprintf("%s+%#x", path.Base(f.Module), f.Offset)
	}
	return path.Base(f.Module)
}

// Label is the shortest name that finds a frame: "train.py:58", or else as Describe has it.
// JIT code has only the line where its function starts, so it keeps the function's name.
func Label(f events.Frame) string {
	if f.File != "" && f.Line > 0 && f.Module != JITModule {
		return place(&f)
	}
	return Describe(f)
}

// Key is equal for the frames of one line in all processes and runs, and in each
// version of a notebook cell.
func Key(f events.Frame) string {
	isCell := strings.HasPrefix(f.File, cellPrefix) || IsCellFile(f.File)
	switch {
	case isCell && (f.Text != "" || f.Function != "<module>"):
		return "cell\x00" + f.Function + "\x00" + cmp.Or(f.Text, fmt.Sprint(f.Line))
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	case f.Function != "":
		return f.Function + "\x00" + path.Base(f.Module)
	case f.Module != "":
		return place(&f)
	}
	return ""
}
