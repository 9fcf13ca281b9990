package symbols

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/elffile"
)

const (
	// maxDWARFBytes bounds one file's sections together. Larger ones give only their symbols.
	maxDWARFBytes = 256 << 20
	// maxItems bounds the ranges, scopes and lines that are kept for one file.
	maxItems     = 4 << 20
	itemBytes    = 32
	maxInlining  = 64
	maxReference = 8
)

// debugInfo reads a compilation unit only when an address falls in it.
type debugInfo struct {
	data  *dwarf.Data
	spans []unitSpan
	bytes int
	items int
}

type unitSpan struct {
	low, high uint64
	unit      *unit
}

type unit struct {
	entry  *dwarf.Entry
	read   bool
	files  []*dwarf.LineFile
	lines  []lineSpan
	scopes []scope // outer ones first
}

type lineSpan struct {
	low, high uint64
	file      *dwarf.LineFile
	line      int
}

// scope is one range of a function, or of an inlined call.
type scope struct {
	low, high uint64
	entry     dwarf.Offset
	inlined   bool
}

// openDWARF returns nil if the file has no usable debug information.
func openDWARF(file *elffile.File) *debugInfo {
	if file.Section(".debug_info") == nil {
		return nil
	}
	info := new(debugInfo)
	sections := map[string][]byte{}
	extra := []string{"addr", "line_str", "str_offsets", "rnglists"}
	for _, name := range append([]string{"info", "abbrev", "line", "ranges", "str"}, extra...) {
		data, err := file.Data(file.Section(".debug_"+name), uint64(maxDWARFBytes-info.bytes))
		if err != nil {
			return nil
		}
		sections[name] = data
		info.bytes += len(data)
	}
	var err error
	info.data, err = dwarf.New(sections["abbrev"], nil, nil, sections["info"], sections["line"], nil, sections["ranges"], sections["str"])
	if err != nil {
		return nil
	}
	for _, name := range extra {
		if data := sections[name]; data != nil && info.data.AddSection(".debug_"+name, data) != nil {
			return nil
		}
	}
	info.indexUnits()
	return info
}

// spend counts work and memory, and says whether there is room for more.
func (d *debugInfo) spend() bool {
	d.items++
	return d.items <= maxItems
}

func (d *debugInfo) size() int { return d.bytes + d.items*itemBytes }

func (d *debugInfo) indexUnits() {
	for entries := d.data.Reader(); d.spend(); entries.SkipChildren() {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			break
		}
		if entry.Tag != dwarf.TagCompileUnit && entry.Tag != dwarf.TagSkeletonUnit {
			continue
		}
		unit := &unit{entry: entry}
		for _, span := range d.ranges(entry) {
			d.spans = append(d.spans, unitSpan{span[0], span[1], unit})
		}
	}
	slices.SortStableFunc(d.spans, func(a, b unitSpan) int { return cmp.Compare(a.low, b.low) })
}

// ranges leaves out code that the linker discarded, which it puts at address 0 or 1.
func (d *debugInfo) ranges(entry *dwarf.Entry) [][2]uint64 {
	spans, _ := d.data.Ranges(entry)
	return slices.DeleteFunc(spans, func(span [2]uint64) bool { return !d.spend() || span[0] <= 1 || span[1] <= span[0] })
}

func (d *debugInfo) readLines(u *unit) {
	table, err := d.data.LineReader(u.entry)
	if table == nil || err != nil {
		return
	}
	var row dwarf.LineEntry
	previous, discarded := dwarf.LineEntry{EndSequence: true}, false
	for d.spend() && table.Next(&row) == nil {
		if previous.EndSequence {
			discarded = row.Address <= 1
		} else if !discarded && row.Address > previous.Address && previous.File != nil {
			u.lines = append(u.lines, lineSpan{previous.Address, row.Address, previous.File, previous.Line})
		}
		previous = row
	}
	u.files = table.Files()
	slices.SortStableFunc(u.lines, func(a, b lineSpan) int { return cmp.Compare(a.low, b.low) })
}

func (d *debugInfo) readScopes(u *unit) {
	entries := d.data.Reader()
	entries.Seek(u.entry.Offset)
	for depth, left := 0, maxItems; left > 0 && d.items < maxItems; left-- {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return
		}
		switch entry.Tag {
		case 0:
			depth--
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			for _, span := range d.ranges(entry) {
				u.scopes = append(u.scopes, scope{span[0], span[1], entry.Offset, entry.Tag == dwarf.TagInlinedSubroutine})
			}
		}
		if entry.Children {
			depth++
		}
		if depth <= 0 {
			return
		}
	}
}

// frames returns the functions at an address, innermost first, with names still mangled.
func (d *debugInfo) frames(address uint64) []events.Frame {
	i := sort.Search(len(d.spans), func(i int) bool { return d.spans[i].low > address }) - 1
	if i < 0 || address >= d.spans[i].high {
		return nil
	}
	u := d.spans[i].unit
	if !u.read {
		u.read = true
		d.readLines(u)
		d.readScopes(u)
	}
	var frames []events.Frame
	frame := u.position(address)
	for _, scope := range slices.Backward(u.scopes) {
		if address < scope.low || address >= scope.high {
			continue
		}
		entry := d.entryAt(scope.entry)
		frame.Function = d.name(entry)
		if !scope.inlined || len(frames) == maxInlining {
			break
		}
		frames = append(frames, frame)
		frame = u.callSite(entry)
	}
	return append(frames, frame)
}

func (u *unit) position(address uint64) events.Frame {
	i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].low > address }) - 1
	if i < 0 || address >= u.lines[i].high {
		return events.Frame{}
	}
	return events.Frame{File: u.lines[i].file.Name, Line: u.lines[i].line}
}

func (u *unit) callSite(entry *dwarf.Entry) events.Frame {
	file, known := entry.Val(dwarf.AttrCallFile).(int64)
	if !known || file < 0 || file >= int64(len(u.files)) || u.files[file] == nil {
		return events.Frame{}
	}
	line, _ := entry.Val(dwarf.AttrCallLine).(int64)
	return events.Frame{File: u.files[file].Name, Line: int(line)}
}

func (d *debugInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	entries := d.data.Reader()
	entries.Seek(offset)
	if entry, _ := entries.Next(); entry != nil {
		return entry
	}
	return new(dwarf.Entry)
}

// name prefers a mangled name, for it has the namespace and class.
func (d *debugInfo) name(entry *dwarf.Entry) (name string) {
	const mipsLinkageName dwarf.Attr = 0x2007 // what GCC writes before DWARF 4
	for range maxReference {
		for _, attribute := range []dwarf.Attr{dwarf.AttrLinkageName, mipsLinkageName} {
			if linked, _ := entry.Val(attribute).(string); isMangled(linked) {
				return linked
			}
		}
		plain, _ := entry.Val(dwarf.AttrName).(string)
		name = cmp.Or(name, plain)
		next, more := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !more {
			if next, more = entry.Val(dwarf.AttrSpecification).(dwarf.Offset); !more {
				break
			}
		}
		entry = d.entryAt(next)
	}
	return name
}
