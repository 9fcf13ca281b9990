// Package library finds out whether a file implements a runtime, and where its
// probes belong. Names do not matter, only what the file exports. Any file may be
// hostile.
package library

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Contents is what matters about a file.
type Contents struct {
	Sites []Site
	// Unhooked names the allocators in it that we know and do not trace.
	Unhooked []string
	// Dispatcher marks an OpenCL loader, which allocates only through a Vendor.
	Dispatcher, Vendor bool
	// Device, if set, is the device file that the runtime opens before it can allocate.
	Device string
	// Debugger marks a program, or a sanitizer's library, that needs ptrace itself.
	Debugger bool
}

// Site is the place for one hook's probes.
type Site struct {
	Row    int
	Offset uint64 // in the file
	// The pages of the library's code before and from the site, by which the probe
	// tells the library's calls to itself. Both are 0 where it need not.
	PagesBefore, PagesFrom uint16
}

const (
	vendorSymbol    = "clGetExtensionFunctionAddress"
	sanitizerSymbol = "__lsan_do_leak_check"
	ptraceSymbol    = "ptrace"
	maxSites        = 2048
	maxLoaderBytes  = 4 << 20
)

// deviceOf maps a function that only the real runtime exports to its device file.
var deviceOf = map[string]string{"cuGetExportTable": "/dev/nvidia-uvm", "hsa_executable_freeze": "/dev/kfd"}

var runtimeName = regexp.MustCompile(`^lib(OpenCL|cuda|hsa-runtime64)(-[0-9a-f]+)?\.so`)

// NamedLikeRuntime reports whether a base name is that of a library that we probe.
func NamedLikeRuntime(name string) bool { return runtimeName.MatchString(name) }

// Inspector examines files for the hooks of one table.
type Inspector struct {
	table   *apis.Table
	rows    map[string]int
	needles [][]byte
}

// NewInspector prepares for a table.
func NewInspector(table *apis.Table) *Inspector {
	in := &Inspector{table: table, rows: map[string]int{}}
	for row, hook := range table.Rows {
		in.rows[hook.Symbol] = row
	}
	names := []string{vendorSymbol, sanitizerSymbol, ptraceSymbol}
	for _, api := range table.APIs {
		names = append(names, api.Signature...)
	}
	for _, name := range names {
		in.needles = append(in.needles, []byte(name+"\x00"))
	}
	return in
}

// Inspect returns nil for a sound file that has nothing for us. An error says, as
// a sentence about the file, why it cannot be probed.
func (in *Inspector) Inspect(file io.ReaderAt, size int64) (*Contents, error) {
	image, err := openImage(file)
	if err != nil {
		return nil, err
	}
	found, err := containsAny(io.NewSectionReader(file, int64(image.names.Off&math.MaxInt64), int64(image.names.Size)), in.needles)
	if !found {
		return nil, err
	}
	table, err := image.readSymbols()
	if err != nil {
		return nil, err
	}
	contents, hooked, implemented := in.survey(image, table)
	if contents.Vendor && len(hooked) > 0 && size <= maxLoaderBytes {
		contents.Dispatcher, _ = containsAny(io.NewSectionReader(file, 0, size), [][]byte{[]byte("OCL_ICD_VENDORS\x00")})
		contents.Vendor = !contents.Dispatcher
	}
	// A loader only passes calls on, so its probes are spared a read of the return address.
	callsItself := !image.isProgram() && !contents.Dispatcher
	taken := map[uint64]bool{}
	for _, function := range hooked {
		row := in.rows[string(function.name)]
		api := in.table.Rows[row].API
		// Aliases share one address, and must share one probe.
		if !implemented[api] || taken[function.address] {
			continue
		}
		taken[function.address] = true
		site, err := locate(image, function, in.table.APIs[api].Reentrant && callsItself)
		if err != nil {
			return nil, fmt.Errorf("its function %s is damaged: %w", function.name, err)
		}
		site.Row = row
		contents.Sites = append(contents.Sites, site)
	}
	if len(contents.Sites) == 0 && len(contents.Unhooked) == 0 && !contents.Vendor && !contents.Debugger {
		return nil, nil
	}
	return contents, nil
}

// survey goes through the symbols once. It returns the functions that have a hook,
// and for each API whether the file is one to probe for it.
func (in *Inspector) survey(image *image, table symbolTable) (contents *Contents, hooked []symbol, implemented []bool) {
	contents, implemented = &Contents{}, make([]bool, len(in.table.APIs))
	signatures := map[string]int{}
	soName := image.soName(table)
	for index, api := range in.table.APIs {
		if !slices.ContainsFunc(api.SkipSONames, func(prefix string) bool { return strings.HasPrefix(soName, prefix) }) {
			for _, name := range api.Signature {
				signatures[name] = index
			}
		}
	}
	for function := range table.functions {
		if function.imported {
			contents.Debugger = contents.Debugger || string(function.name) == ptraceSymbol && image.isProgram()
			continue
		}
		contents.Vendor = contents.Vendor || string(function.name) == vendorSymbol
		contents.Debugger = contents.Debugger || string(function.name) == sanitizerSymbol
		if device, ok := deviceOf[string(function.name)]; ok {
			contents.Device = device
		}
		if api, ok := signatures[string(function.name)]; ok {
			implemented[api] = true
		}
		if _, ok := in.rows[string(function.name)]; ok && len(hooked) < maxSites {
			hooked = append(hooked, function)
		}
	}
	for index, api := range in.table.APIs {
		if implemented[index] && len(api.Hooks) == 0 {
			contents.Unhooked = append(contents.Unhooked, api.Name)
		}
	}
	// Of aliases, the one that comes first in the table is to win.
	slices.SortStableFunc(hooked, func(a, b symbol) int { return in.rows[string(a.name)] - in.rows[string(b.name)] })
	return contents, hooked, implemented
}

func locate(image *image, function symbol, tellOwnCalls bool) (Site, error) {
	segment, ok := image.codeSegment(function.address)
	if !ok {
		return Site{}, errors.New("it lies outside the code")
	}
	site := Site{Offset: segment.Off + function.address - segment.Vaddr}
	whole := function.size > 0 && function.size <= maxFunctionBytes
	size := uint64(1)
	if whole {
		size = function.size
	}
	code, err := image.read(site.Offset, size)
	if err != nil {
		return Site{}, err
	}
	skip := uint64(0)
	if whole {
		skip = uint64(probeOffset(code))
	}
	site.Offset += skip
	if page := (function.address + skip) >> pageShift; tellOwnCalls {
		site.PagesBefore = uint16(min(page-segment.Vaddr>>pageShift, math.MaxUint16))
		site.PagesFrom = uint16(min((segment.Vaddr+segment.Filesz-1)>>pageShift-page+1, math.MaxUint16))
	}
	return site, nil
}
