package words

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Clip makes untrusted text safe, and no longer than limit characters.
func Clip(text string, limit int) string {
	text = safetext.Line(text)
	if len(text) <= limit {
		return text
	}
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	return string(runes[:limit-1]) + "…"
}

// Device names the device of a key: "H100" or, where another of the devices has
// that name too, "17:00.0 H100". It gives no ordinal, since those differ from
// process to process.
func Device(devices []snapshot.Device, key string) string {
	if key == "" || key == "unknown" {
		return "unknown device"
	}
	index := slices.IndexFunc(devices, func(d snapshot.Device) bool { return d.Key == key })
	if index < 0 || devices[index].Name == "" {
		return key
	}
	name := devices[index].Name
	if !slices.ContainsFunc(devices, func(d snapshot.Device) bool { return d.Name == name && d.Key != key }) {
		return strings.TrimPrefix(name, "NVIDIA ")
	}
	_, address, _ := strings.Cut(key, ":")
	return fmt.Sprintf("%.12s %s", strings.TrimPrefix(address, "0000:"), strings.TrimPrefix(name, "NVIDIA "))
}

// Container gives "namespace/pod", else the container's name, else its short ID. It is empty for nil.
func Container(c *events.Container) string {
	switch {
	case c == nil:
		return ""
	case c.Pod != "" && c.Namespace != "":
		return c.Namespace + "/" + c.Pod
	}
	return cmp.Or(c.Pod, c.Name, fmt.Sprintf("%.12s", c.ID))
}

// ProcessName undoes the kernel's cut to 15 bytes, where the command shows how.
func ProcessName(p *events.Process) string {
	const kernelLimit, longest = 15, 40
	if len(p.Command) > 0 && len(p.Name) == kernelLimit && strings.HasPrefix(path.Base(p.Command[0]), p.Name) {
		return Clip(path.Base(p.Command[0]), longest)
	}
	return Clip(p.Name, longest)
}

// Process gives "python (PID 8812)".
func Process(p *events.Process) string { return fmt.Sprintf("%s (PID %d)", ProcessName(p), p.PID) }

// Command joins arguments, and quotes those that would not read as one.
func Command(arguments []string) string {
	quoted := slices.Clone(arguments)
	for i, argument := range quoted {
		if argument == "" || strings.ContainsAny(argument, " \t\n\"'") {
			quoted[i] = strconv.Quote(argument)
		}
	}
	return strings.Join(quoted, " ")
}

var poolNames = map[string]string{
	"pytorch": "PyTorch", "xla": "XLA", "cupy": "CuPy", "cuda": "CUDA", "pycuda": "PyCUDA",
	"rmm": "RMM", "vma": "VMA", "cub": "CUB", "onnxruntime": "ONNX Runtime",
}

// Pool spells a pool's name as its makers do.
func Pool(name string) string { return cmp.Or(poolNames[name], name) }
