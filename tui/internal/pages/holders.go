package pages

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// holder is a row of the process table: a process, its share of one device, or the
// sum of a group's running members.
type holder struct {
	process *snapshot.Process // nil for a group
	group   string
	label   string // a group's name, or the branches that lead to a process
	members []*holder

	held, peak, driver, fresh, objects figure
	// growth, fresh and objects are not kept for each device, so a share has none.
	share  bool
	growth float64
}

func (h *holder) id() events.ProcessID {
	if h.process == nil {
		return 0
	}
	return h.process.ID
}

func (h *holder) exited() bool { return h.process != nil && h.process.Exited }

// weight ranks a process by the driver's figure where ours is unknown or may be too low.
func (h *holder) weight() uint64 {
	if !h.held.known || h.held.certainty != snapshot.Exact {
		return max(h.held.value, h.driver.value)
	}
	return h.held.value
}

func (h *holder) difference() (bytes float64, known bool) {
	return float64(h.driver.value) - float64(h.held.value), h.process != nil && h.driver.known && h.held.known && !h.exited()
}

type grouping uint8

const (
	ungrouped grouping = iota
	byUser
	byJob
	byContainer
	byDevice
	groupings
)

var groupingNames = [groupings]string{byUser: "user", byJob: "job", byContainer: "container", byDevice: "device"}

func (o *overview) admits(p *snapshot.Process) bool {
	if o.hideExited && p.Exited {
		return false
	}
	return o.match.admits(func() []string {
		return append([]string{strconv.Itoa(p.PID), p.Name, p.User, p.Job, words.Container(p.Container), apiNames(p)}, p.Command...)
	})
}

func (o *overview) holders() []*holder {
	rows := make([]*holder, 0, len(o.app.listed))
	for _, p := range o.app.listed {
		if !o.admits(p) {
			continue
		}
		row := &holder{
			process: p, growth: growthOf(p), driver: optional(p.DriverBytes),
			held: traced(p, p.Memory.Outstanding), peak: traced(p, p.Memory.Peak),
			fresh: sinceMark(p, p.SinceBytes), objects: traced(p, p.Objects),
		}
		if p.Total != nil { // the server tells it once a second, and not how sure it is
			row.held = figure{*p.Total, true, snapshot.Doubtful}
		}
		if o.app.marked() {
			row.objects = sinceMark(p, p.SinceObjects)
		}
		rows = append(rows, row)
	}
	if o.grouping != ungrouped {
		return o.grouped(rows)
	}
	o.sort(rows)
	if o.tree {
		return family(rows)
	}
	return rows
}

// sort keeps the holders of memory on top, whatever the order.
func (o *overview) sort(rows []*holder) {
	o.table.Sort(rows)
	var running, exited, silent []*holder
	for _, row := range rows {
		switch {
		case !row.held.known && row.process.DriverByDevice == nil:
			silent = append(silent, row)
		case row.exited():
			exited = append(exited, row)
		default:
			running = append(running, row)
		}
	}
	copy(rows, slices.Concat(running, exited, silent))
}

func (o *overview) grouped(rows []*holder) []*holder {
	groups := map[string]*holder{}
	for _, row := range rows {
		for _, member := range o.memberships(row) {
			if groups[member.group] == nil {
				groups[member.group] = &holder{group: member.group, label: o.groupLabel(member.group)}
			}
			groups[member.group].members = append(groups[member.group].members, member)
		}
	}
	heads := slices.SortedFunc(maps.Values(groups), by(func(h *holder) string { return h.group }))
	for _, head := range heads {
		head.addUp()
	}
	o.table.Sort(heads)
	var all []*holder
	for _, head := range heads {
		o.sort(head.members)
		for i, member := range head.members {
			member.label, _ = branch("", i == len(head.members)-1)
		}
		all = append(append(all, head), head.members...)
	}
	return all
}

// addUp leaves the peak alone: a sum of peaks is not a peak.
func (h *holder) addUp() {
	running := slices.DeleteFunc(slices.Clone(h.members), (*holder).exited)
	if len(running) == 0 {
		h.held, h.fresh, h.objects = exact(0), exact(0), exact(0)
		return
	}
	first := running[0]
	h.held, h.driver, h.fresh, h.objects = first.held, first.driver, first.fresh, first.objects
	h.growth, h.share = first.growth, first.share
	for _, m := range running[1:] {
		// A process that the driver does not name takes nothing by its count.
		h.driver = figure{value: h.driver.value + m.driver.value, known: h.driver.known || m.driver.known}
		h.held, h.fresh, h.objects = h.held.plus(m.held), h.fresh.plus(m.fresh), h.objects.plus(m.objects)
		h.growth, h.share = h.growth+m.growth, h.share || m.share
	}
}

func (h *holder) describeGroup() canvas.Line {
	var held, idle uint64
	for _, m := range h.members {
		if m.exited() {
			continue
		}
		bytes := max(m.held.value, m.driver.value)
		if held += bytes; isLongIdle(m.process) {
			idle += bytes
		}
	}
	sum := h.held.span(units.Bytes)
	if h.driver.known {
		sum = canvas.Plain(units.Bytes(held))
	}
	line := bullet(canvas.Accent, canvas.Bold(h.label),
		canvas.Plain(": "+words.Count(len(h.members), "process")+". Those that still run hold "), sum)
	if idle > 0 {
		line = append(line, canvas.Plain(", and "), canvas.Warning.Bold(units.Bytes(idle)+" of it has been idle"),
			canvas.Plain(" for "+words.Roughly(longIdle)+" or more"))
	}
	return append(line, canvas.Plain("."))
}

// memberships returns a process once for each group that it belongs to.
func (o *overview) memberships(row *holder) []*holder {
	p := row.process
	switch o.grouping {
	case byUser:
		row.group = p.User
	case byJob:
		row.group = p.Job
	case byContainer:
		row.group = words.Container(p.Container)
	default:
		keys := deviceKeys(p)
		if len(keys) > 1 {
			return shares(p, keys)
		}
		row.group = cmp.Or(keys...)
	}
	return []*holder{row}
}

func shares(p *snapshot.Process, keys []string) []*holder {
	var rows []*holder
	for _, key := range keys {
		usage := p.ByDevice[key]
		driver, known := p.DriverByDevice[key]
		rows = append(rows, &holder{
			process: p, group: key, share: true, driver: figure{value: driver, known: known},
			held: traced(p, usage.Outstanding), peak: traced(p, usage.Peak),
		})
	}
	return rows
}

// deviceKeys lists the devices on which we or the driver have seen a process.
func deviceKeys(p *snapshot.Process) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(p.ByDevice)), maps.Keys(p.DriverByDevice))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (o *overview) groupLabel(group string) string {
	switch {
	case group == "":
		return "no " + groupingNames[o.grouping]
	case o.grouping == byDevice:
		return words.Device(o.app.snapshot().Devices, group)
	}
	return group
}

// branch returns the lines that lead to a node of a tree, and those that pass its children.
func branch(above string, last bool) (own, below string) {
	if last {
		return above + "└ ", above + "  "
	}
	return above + "├ ", above + "│ "
}

// family puts each process below its parent, if that is listed too.
func family(rows []*holder) []*holder {
	byPID := map[int][]*holder{}
	for _, row := range rows {
		byPID[row.process.PID] = append(byPID[row.process.PID], row)
	}
	var roots []*holder
	for _, row := range rows {
		if parent := parentOf(row, byPID[row.process.PPID]); parent != nil {
			parent.members = append(parent.members, row)
		} else {
			roots = append(roots, row)
		}
	}
	listed := make([]*holder, 0, len(rows))
	var walk func(row *holder, above string)
	walk = func(row *holder, above string) {
		listed = append(listed, row)
		for i, child := range row.members {
			own, below := branch(above, i == len(row.members)-1)
			child.label = own
			walk(child, below)
		}
	}
	for _, root := range roots {
		walk(root, "")
	}
	return listed
}

// parentOf picks, of those that have had the parent's PID, the latest to start
// before the child. Parents are strictly older, so there are no cycles.
func parentOf(child *holder, candidates []*holder) (parent *holder) {
	older := func(a, b *holder) bool {
		return cmp.Or(a.process.Started.Compare(b.process.Started), cmp.Compare(a.id(), b.id())) < 0
	}
	for _, candidate := range candidates {
		if older(candidate, child) && (parent == nil || older(parent, candidate)) {
			parent = candidate
		}
	}
	return parent
}
