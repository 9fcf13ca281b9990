// Package library finds out whether a file implements a runtime, and where its
// probes belong. Names do not matter, only what the file exports. Any file may be
// hostile.
package library

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

// Contents is what matters about a file.
type Contents struct {
	Sites []Site
	// StartUp are the file offsets of the functions that apis.Library lists under that name.
	StartUp []uint64
	// Runtime says that a process's figures rest on seeing all calls into it.
	Runtime bool
	// Counted says that it makes objects for the ledger. Other files only tell of failures and blind spots.
	Counted bool
	// Dispatches are the APIs whose calls it only passes on, to a file that has them in VendorOf.
	Dispatches, VendorOf APISet
	// Device, if set, is the device file that it opens before it can allocate.
	Device string
	// Plugin, if set, begins the name of a file that it loads before it can allocate.
	Plugin string
	// SealedEnd, unless it is 0, is where the data ends that the dynamic linker makes
	// read-only before any of the file's code runs. It counts from where file offset 0
	// would lie in the first mapping of code.
	SealedEnd uint64
	// Agent marks our own preloaded library, whose exports only look like a runtime's.
	Agent bool
}

// APISet has a bit for each index in apis.Table.APIs.
type APISet uint64

// Site is the place for one hook's probes.
type Site struct {
	Row    int
	Offset uint64 // in the file
	// Spare is another instruction that every call passes or, if there is none, Offset.
	Spare uint64
	// The pages of the library's code before and from the site, by which the probe
	// tells the library's calls to itself. Both are 0 where it need not.
	PagesBefore, PagesFrom uint16
}

const (
	agentSOName      = "libgpumemtop-agent"
	maxSites         = 2048
	maxSearchedBytes = 4 << 20
	maxDecodedBytes  = 256 << 10
	// pageShift is the unit of a Site's pages, whatever the machine's own.
	pageShift = 12
)

// NamedLikeAgent is for a file that can no longer be read.
func NamedLikeAgent(path string) bool { return strings.Contains(path, agentSOName) }

// Inspector examines files for the hooks of one table.
type Inspector struct {
	table *apis.Table
	// notable are the names, other than those of hooks, that say what a file is.
	notable map[string]bool
	// needles are texts of which every file that matters has one among its names.
	needles [][]byte
}

// NewInspector prepares for a table.
func NewInspector(table *apis.Table) *Inspector {
	in := &Inspector{table: table, notable: map[string]bool{}, needles: [][]byte{[]byte(agentSOName)}}
	for _, api := range table.APIs {
		for _, name := range slices.Concat(api.Signature, []string{api.Library.VendorExport}) {
			if name != "" {
				in.notable[name], in.needles = true, append(in.needles, []byte(name+"\x00"))
			}
		}
		for _, name := range slices.Concat(api.Library.StartUp, []string{api.Library.RealExport}) {
			in.notable[name] = name != ""
		}
	}
	return in
}

// hooked is a function that has a row.
type hooked struct {
	elffile.Symbol
	row int
}

// inspection is one file on its way to Contents.
type inspection struct {
	*Inspector
	*sharedObject
	Contents
	named       map[string]elffile.Symbol // those of notable that it exports
	hooked      []hooked
	implemented APISet
}

// Inspect returns nil for a sound file that has nothing for us. An error says, as
// a sentence about the file, why it cannot be probed.
func (in *Inspector) Inspect(file io.ReaderAt, size int64) (*Contents, error) {
	object, err := openObject(file, size)
	if err != nil {
		return nil, err
	}
	if found, err := object.contains(object.names.Off, object.names.Size, in.needles...); !found {
		return nil, err
	}
	if err := object.readTables(); err != nil {
		return nil, err
	}
	soName := object.soName()
	if strings.HasPrefix(soName, agentSOName) {
		return &Contents{Agent: true}, nil
	}
	i := &inspection{Inspector: in, sharedObject: object, named: map[string]elffile.Symbol{}}
	i.readExports()
	for index := range in.table.APIs {
		i.classify(index, soName)
	}
	i.findUnexported()
	if err := i.placeProbes(); err != nil {
		return nil, err
	}
	if len(i.Sites) == 0 && i.VendorOf == 0 {
		return nil, nil
	}
	contents := i.Contents // a copy, which keeps none of the tables
	contents.SealedEnd = object.sealedEnd(uint64(os.Getpagesize()))
	return &contents, nil
}

func (i *inspection) readExports() {
	for name, function := range i.exports {
		if i.notable[name] {
			i.named[name] = function
		}
		if row, ok := i.table.RowOf(name); ok && len(i.hooked) < maxSites {
			i.hooked = append(i.hooked, hooked{function, row})
		}
	}
}

func (i *inspection) exported(name string) bool {
	_, ok := i.named[name]
	return ok
}

// classify finds what the file is to one API.
func (i *inspection) classify(index int, soName string) {
	api, bit := i.table.APIs[index], APISet(1)<<index
	goesBy := func(prefix string) bool { return strings.HasPrefix(soName, prefix) }
	if slices.ContainsFunc(api.Signature, i.exported) && !slices.ContainsFunc(api.SkipSONames, goesBy) {
		i.implemented |= bit
		i.Runtime = i.Runtime || api.Runtime()
		i.Counted = i.Counted || len(api.Types) > 0
		if i.exported(api.Library.RealExport) {
			i.Device = api.Library.DeviceFile
		}
		for _, name := range api.Library.StartUp {
			if site, err := i.locate(i.named[name], false); err == nil && i.exported(name) {
				i.StartUp = append(i.StartUp, site.Offset)
			}
		}
		if text := api.Library.DispatcherText; text != "" && i.hasText(text+"\x00") {
			i.Dispatches |= bit
		}
	}
	if i.Dispatches&bit == 0 && i.exported(api.Library.VendorExport) {
		i.VendorOf |= bit
		for prefix, device := range api.Library.VendorDevices {
			if goesBy(prefix) {
				i.Device = device
			}
		}
		if text := api.Library.VendorPlugin; text != "" && i.hasText(text) {
			i.Plugin = text
		}
	}
}

// hasText searches a small file.
func (i *inspection) hasText(text string) bool {
	if i.Size() > maxSearchedBytes {
		return false
	}
	found, _ := i.contains(0, i.Size(), []byte(text))
	return found
}

// findUnexported streams the full symbol table, which can be a hundred megabytes.
func (i *inspection) findUnexported() {
	var names []string
	for row, hook := range i.table.Rows {
		isExported := func(function hooked) bool { return function.row == row }
		if hook.Found == apis.InSymtab && i.implemented&(1<<hook.API) != 0 && !slices.ContainsFunc(i.hooked, isExported) {
			names = append(names, hook.Symbol)
		}
	}
	if len(names) == 0 {
		return
	}
	for name, function := range i.FindFunctions(".symtab", names...) {
		if row, ok := i.table.RowOf(name); ok {
			i.hooked = append(i.hooked, hooked{function, row})
		}
	}
}

func (i *inspection) placeProbes() error {
	// Aliases share one address, and must share one probe. That of a real hook wins, and
	// then the one that comes first in the table.
	rank := func(function hooked) int {
		if i.table.Rows[function.row].BlindSpot != "" {
			return function.row + len(i.table.Rows)
		}
		return function.row
	}
	slices.SortStableFunc(i.hooked, func(a, b hooked) int { return rank(a) - rank(b) })
	taken := map[uint64]bool{}
	for _, function := range i.hooked {
		row := i.table.Rows[function.row]
		bit := APISet(1) << row.API
		if i.implemented&bit == 0 || taken[function.Address] {
			continue
		}
		if taken[function.Address] = true; row.LookUp.OnlyExports {
			continue
		}
		// A loader only passes calls on, so its probes are spared a read of the return address.
		callsItself := !i.isProgram() && i.Dispatches&bit == 0
		site, err := i.locate(function.Symbol, callsItself && (i.table.APIs[row.API].Reentrant || row.BlindSpot != ""))
		if err != nil {
			return fmt.Errorf("its function %s is damaged: %w", row.Symbol, err)
		}
		site.Row = function.row
		i.Sites = append(i.Sites, site)
	}
	return nil
}

func (o *sharedObject) locate(function elffile.Symbol, tellOwnCalls bool) (Site, error) {
	segment, ok := o.segment(func(segment elf.Prog64) bool {
		return isCode(segment) && function.Address-segment.Vaddr < segment.Filesz
	})
	if !ok {
		return Site{}, errors.New("it lies outside the code")
	}
	start := segment.Off + function.Address - segment.Vaddr
	whole := function.Size > 0 && function.Size <= maxDecodedBytes
	size := uint64(1)
	if whole {
		size = function.Size
	}
	code, err := o.Bytes(start, size)
	if err != nil {
		return Site{}, fmt.Errorf("it is cut off: %w", err)
	}
	var skip, spare uint64
	if whole {
		if skip = uint64(probeOffset(code)); skip == 0 {
			spare = uint64(secondInstruction(code))
		}
	}
	site := Site{Offset: start + skip, Spare: start + spare}
	if page := (function.Address + skip) >> pageShift; tellOwnCalls {
		site.PagesBefore = uint16(min(page-segment.Vaddr>>pageShift, math.MaxUint16))
		site.PagesFrom = uint16(min((segment.Vaddr+segment.Filesz-1)>>pageShift-page+1, math.MaxUint16))
	}
	return site, nil
}
