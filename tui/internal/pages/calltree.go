package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// class keeps apart the bytes that must not be added to each other.
type class uint8

const (
	poolMemory class = iota
	gpuMemory
	poolStorage
	layeredMemory
	apartMemory
	heapMemory
	noMemory
	classes
)

var classNames = [classes]string{
	"in use in pools", "GPU memory", "where those pools grew", "counted at a lower API",
	"pinned or imported memory", "heap", "handles and views",
}

func classOf(p *snapshot.Process, site *snapshot.Site) class {
	switch site.Tier {
	case snapshot.TierInside:
		return poolMemory
	case snapshot.TierCounted:
		if slices.ContainsFunc(p.Pools, func(pool snapshot.Pool) bool { return pool.Name == site.Reserves && pool.InUse != nil }) {
			return poolStorage
		}
		return gpuMemory
	case snapshot.TierBreakdown:
		return layeredMemory
	case snapshot.TierApart:
		return apartMemory
	case snapshot.TierHeap:
		return heapMemory
	}
	return noMemory
}

// nodeKey names a node from one snapshot to the next: a site, or else the oldest
// site below a fork and the fork's depth, which is -1 for a line.
type nodeKey struct {
	site snapshot.SiteID
	fork int
}

// node is a site or a fork in the call tree. Frames that do not fork share a node.
type node struct {
	key   nodeKey
	class class
	site  *snapshot.Site // nil for a fork
	// main is the site, or the one that holds most of a line's. A fork of the call tree has none.
	main     *snapshot.Site
	children []*node
	// path is the stack that leads here, innermost first; run is the part of it
	// that the parent lacks.
	path, run []events.Frame
	origin    events.Frame
	branches  string
	// startsFolded hides the forks within libraries, below the user's own line.
	startsFolded bool

	held, atPeak, live, made uint64
	sites                    int
}

func leaf(p *snapshot.Process, site *snapshot.Site) *node {
	return &node{
		key: nodeKey{site: site.ID}, class: classOf(p, site), site: site, main: site,
		path: site.Stack.Frames, origin: site.Origin,
		held: site.Usage.Outstanding, atPeak: site.AtPeak.Bytes, live: site.Live, made: site.Created, sites: 1,
	}
}

func (n *node) add(leaf *node) {
	n.held, n.atPeak, n.live, n.made, n.sites = n.held+leaf.held, n.atPeak+leaf.atPeak, n.live+leaf.live, n.made+leaf.made, n.sites+1
	n.key.site = min(n.key.site, leaf.key.site)
}

// purposeOf is the type of what has no memory: a handle made on the way to a gradient is no gradient.
func purposeOf(site *snapshot.Site) string {
	if site.Kind == events.KindNone {
		return site.Type
	}
	return site.Stack.Purpose
}

// byLine folds the sites of one line of the user's into one node. A pool's storage is
// left out, since the tensors in it are listed.
func byLine(leaves []*node) (lines []*node) {
	type line struct {
		class                class
		key, objectType, use string
	}
	indexes := map[line]int{}
	for _, l := range leaves {
		key := line{l.class, l.site.LineKey, l.site.Type, purposeOf(l.site)}
		index, seen := indexes[key]
		switch {
		case l.class == poolStorage:
			continue
		case !seen || key.key == "":
			indexes[key], lines = len(lines), append(lines, l)
			continue
		case lines[index].site != nil:
			first := lines[index]
			lines[index] = &node{
				key: nodeKey{first.key.site, -1}, class: l.class, main: first.site, children: []*node{first}, startsFolded: true,
			}
			lines[index].add(first)
		}
		lines[index].children = append(lines[index].children, l)
		lines[index].add(l)
	}
	for _, n := range lines {
		if n.site == nil {
			depth := sharedDepth(n.children, 0)
			for _, child := range n.children {
				child.run = child.path[:len(child.path)-depth]
			}
		}
	}
	return lines
}

// lineCell quotes the user's line. Below a line, it has the frame that sets a site apart.
func (s *sites) lineCell(n *node, width int) canvas.Line {
	if n.branches != "" && len(n.run) > 0 {
		return append(muted(n.branches), frameLine(n.run[len(n.run)-1], width-canvas.Width(n.branches))...)
	}
	line := muted(n.branches)
	switch {
	case n.site != nil:
	case s.folded(n):
		line = canvas.Line{canvas.Accent.Bold("▸ ")}
	default:
		line = canvas.Line{canvas.Accent.Span("▾ ")}
	}
	frame := cmp.Or(n.main.LineFrame, n.main.Origin)
	if quote := strings.TrimSpace(frame.Text); quote != "" {
		return append(line, canvas.Plain(origin.Label(frame)), canvas.Muted.Span("  "+quote))
	}
	return append(line, where(frame, n.main.Stack, width-line.Width())...)
}

// callTrees returns a tree for each class that has sites.
func callTrees(leaves []*node) []*node {
	var byClass [classes][]*node
	for _, n := range leaves {
		byClass[n.class] = append(byClass[n.class], n)
	}
	var roots []*node
	for _, members := range byClass {
		if len(members) > 0 {
			roots = append(roots, fork(members, 0))
		}
	}
	return roots
}

// place tells frames apart as the user does: by line where there is one.
type place struct {
	function, file, module string
	line                   int
	offset                 uint64
}

// placeAt returns the frame at a depth from the outermost, if the stack is that deep.
func (n *node) placeAt(depth int) (place, bool) {
	if depth >= len(n.path) {
		return place{}, false
	}
	f := &n.path[len(n.path)-1-depth]
	if f.Function != "" {
		return place{function: f.Function, file: f.File, module: f.Module, line: f.Line}, true
	}
	return place{module: f.Module, offset: f.Offset}, true
}

// fork joins leaves whose stacks agree on their outermost frames, to a depth.
func fork(leaves []*node, depth int) *node {
	first := leaves[0]
	n := &node{
		key: nodeKey{first.key.site, depth + 1}, class: first.class, path: first.path[len(first.path)-depth:], origin: first.origin,
	}
	var groups [][]*node
	index := map[place]int{}
	for _, l := range leaves {
		n.add(l)
		next, deeper := l.placeAt(depth)
		if group, seen := index[next]; seen && deeper {
			groups[group] = append(groups[group], l)
			continue
		}
		if deeper {
			index[next] = len(groups)
		}
		groups = append(groups, []*node{l})
	}
	for _, group := range groups {
		child := group[0]
		if len(group) > 1 {
			child = fork(group, sharedDepth(group, depth+1))
		}
		child.run = child.path[:len(child.path)-depth]
		n.children = append(n.children, child)
		child.startsFolded = len(group) > 1 && slices.Contains(child.run, child.origin) &&
			!slices.ContainsFunc(group, func(l *node) bool { return l.origin != child.origin })
	}
	return n
}

func (n *node) holds(key nodeKey) bool {
	return n.key == key || slices.ContainsFunc(n.children, func(child *node) bool { return child.holds(key) })
}

func sharedDepth(leaves []*node, depth int) int {
	for ; ; depth++ {
		want, deeper := leaves[0].placeAt(depth)
		if !deeper || slices.ContainsFunc(leaves[1:], func(l *node) bool { got, deep := l.placeAt(depth); return !deep || got != want }) {
			return depth
		}
	}
}

// treeCell names a run of frames by the user's own line in it, if there is one, and
// otherwise by the frame that sets it apart from its neighbours.
func (s *sites) treeCell(n *node, width int) canvas.Line {
	line := muted(n.branches)
	var tail canvas.Line
	switch {
	case n.site != nil:
		tail = canvas.Line{canvas.Muted.Span(" › "), canvas.Accent.Span(n.site.Call)}
	case s.folded(n):
		line, tail = append(line, canvas.Accent.Bold("▸ ")), muted(fmt.Sprintf(" (%s)", words.Count(n.sites, "site")))
	default:
		line = append(line, canvas.Accent.Span("▾ "))
	}
	switch {
	case len(n.run) == 0 && n.site != nil:
		return append(line, tail[1])
	case len(n.run) == 0:
		return append(append(line, canvas.Bold(classNames[n.class])), tail...)
	}
	room := width - line.Width() - tail.Width()
	outer, inner := len(n.run)-1, slices.Index(n.run, n.origin)
	if inner < 0 && n.site == nil {
		inner = 0
	}
	if inner < 0 || inner == outer {
		return slices.Concat(line, frameLine(n.run[outer], room).Clip(room), tail)
	}
	separator := muted(" › ")
	if outer-inner > 1 {
		separator = muted(" › … › ")
	}
	skipped := muted("… ")
	last := frameLine(n.run[inner], room-skipped.Width()).Clip(room - skipped.Width())
	if room -= last.Width() + separator.Width(); room < 24 {
		return slices.Concat(line, skipped, last, tail)
	}
	return slices.Concat(line, frameLine(n.run[outer], room).Clip(room), separator, last, tail)
}
