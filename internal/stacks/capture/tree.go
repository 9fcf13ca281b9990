package capture

import (
	"maps"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

const (
	slotBP    = 0xffff // STACK_SLOT_BP
	maxDepth  = 128    // STACK_MAX_NODES
	nodeSlots = len(probes.BpfStackNode{}.Slots)
	// A node's slots are fetched in one read, of a page at most.
	windowWords = pageBytes / 8
	// processShare is the part of each map that one process may fill.
	processShare = 4
	// felledLife is how many new leaves it takes to be sure that no sample needs the old ones.
	felledLife = 2048
)

// Forest mirrors the trees by which the probes recognise stacks (see struct stack_node),
// and keeps a Leaf for each stack. It is for one goroutine.
type Forest[Leaf any] struct {
	nodes              Table[probes.BpfStackNodeKey, probes.BpfStackNode]
	ids                Table[probes.BpfStackIdKey, uint32]
	trees              map[uint32]*tree[Leaf]
	lastNode           uint32
	nodeCount, idCount int
}

type tree[Leaf any] struct {
	epoch  uint32
	nodes  map[probes.BpfStackNodeKey]*node
	ids    map[probes.BpfStackIdKey]struct{}
	leaves map[uint32]*Leaf
	// felled serves the samples that were taken just before the tree was cleared.
	felled map[uint32]*Leaf
}

type node struct {
	id     uint32
	isLeaf bool
	slots  []uint64
}

// NewForest fills a link's tables.
func NewForest[Leaf any](link Link) *Forest[Leaf] {
	return &Forest[Leaf]{nodes: link.Nodes, ids: link.IDs, trees: map[uint32]*tree[Leaf]{}}
}

// Leaf returns what was learnt for a sample whose native frames were recognised, or nil.
func (f *Forest[Leaf]) Leaf(sample *Sample) *Leaf {
	t := f.trees[sample.Header.Process]
	if t == nil {
		return nil
	}
	if leaf := t.leaves[sample.Leaf]; leaf != nil {
		return leaf
	}
	return t.felled[sample.Leaf]
}

// Learn adds a sample's native stack, given the words that unwinding it read. It returns
// the leaf's ID, or 0 if it was not learnt.
func (f *Forest[Leaf]) Learn(sample *Sample, reads []unwind.Read, leaf *Leaf) uint32 {
	t := f.treeFor(sample)
	if t == nil {
		return 0
	}
	slots := make([]uint64, len(reads))
	for i, read := range reads {
		slots[i] = read.Value<<16 | slotBP
		if read.Address != 0 {
			slots[i] = read.Value<<16 | (read.Address-sample.Sp)/8
		}
	}
	key := probes.BpfStackNodeKey{Process: sample.Header.Process, Parent: sample.Epoch, Place: sample.Sp, Value: sample.Ip}
	for range maxDepth {
		n := t.nodes[key]
		if n == nil {
			if n = f.addNode(t, key, slots, leaf); n == nil {
				return 0
			}
		}
		same := 0
		for same < len(n.slots) && same < len(slots) && n.slots[same] == slots[same] {
			same++
		}
		key.Parent, key.Place, key.Value = n.id, uint64(same), 0
		switch {
		case same == len(n.slots) && n.isLeaf && same == len(slots):
			return n.id
		case same == len(n.slots) && !n.isLeaf:
			slots = slots[same:]
		case same < len(n.slots) && same < len(slots) && uint16(n.slots[same]) == uint16(slots[same]):
			key.Value, slots = slots[same]>>16, slots[same+1:]
		default: // the same words were unwound in two ways, so what we knew of the code has changed
			f.clear(t)
			return 0
		}
	}
	return 0
}

// treeFor returns a tree with room to grow, or nil if the sample is out of date.
func (f *Forest[Leaf]) treeFor(sample *Sample) *tree[Leaf] {
	t := f.trees[sample.Header.Process]
	if t == nil {
		t = &tree[Leaf]{epoch: sample.Epoch}
		f.trees[sample.Header.Process] = t
	}
	age := int32(t.epoch - sample.Epoch)
	if age > 0 {
		return nil
	}
	if age < 0 || t.nodes == nil || len(t.nodes) >= f.nodes.Capacity()/processShare {
		f.clear(t)
		t.epoch = sample.Epoch
	}
	if f.nodeCount+maxDepth > f.nodes.Capacity() {
		f.clearLargest(func(t *tree[Leaf]) int { return len(t.nodes) })
	}
	return t
}

// addNode takes as many slots as one read can fetch.
func (f *Forest[Leaf]) addNode(t *tree[Leaf], key probes.BpfStackNodeKey, slots []uint64, leaf *Leaf) *node {
	f.lastNode = max(f.lastNode+1, 1)
	value := probes.BpfStackNode{Id: f.lastNode}
	count, first, end := 0, 0, 0
	for ; count < min(len(slots), nodeSlots); count++ {
		word := int(uint16(slots[count]))
		if word == slotBP {
			continue
		}
		if end == 0 {
			first, end = word, word+1
		}
		if max(end, word+1)-min(first, word) > windowWords {
			break
		}
		first, end = min(first, word), max(end, word+1)
	}
	n := &node{id: value.Id, isLeaf: count == len(slots), slots: append([]uint64(nil), slots[:count]...)}
	value.Count, value.FirstWord, value.Words = uint16(copy(value.Slots[:], n.slots)), uint32(first), uint32(end-first)
	if n.isLeaf {
		value.IsLeaf = 1
	}
	if f.nodes.Put(&key, &value) != nil {
		return nil
	}
	t.nodes[key] = n
	f.nodeCount++
	if n.isLeaf {
		t.leaves[n.id] = leaf
	}
	if len(t.leaves) > felledLife {
		t.felled = nil
	}
	return n
}

// Name makes the probes give id to each stack with that leaf and the sample's other frames.
func (f *Forest[Leaf]) Name(sample *Sample, leaf, id uint32) {
	t := f.trees[sample.Header.Process]
	if t == nil {
		return
	}
	key := probes.BpfStackIdKey{ManagedHash: sample.ManagedHash, Process: sample.Header.Process, Leaf: leaf}
	if _, named := t.ids[key]; named {
		return
	}
	if len(t.ids) >= f.ids.Capacity()/processShare {
		f.clear(t)
	}
	if f.idCount >= f.ids.Capacity() {
		f.clearLargest(func(t *tree[Leaf]) int { return len(t.ids) })
	}
	if t.leaves[leaf] != nil && f.ids.Put(&key, &id) == nil {
		t.ids[key] = struct{}{}
		f.idCount++
	}
}

// Forget removes a process from the maps.
func (f *Forest[Leaf]) Forget(process uint32) {
	if t := f.trees[process]; t != nil {
		f.clear(t)
		delete(f.trees, process)
	}
}

func (f *Forest[Leaf]) clearLargest(size func(*tree[Leaf]) int) {
	var largest *tree[Leaf]
	for _, t := range f.trees {
		if largest == nil || size(t) > size(largest) {
			largest = t
		}
	}
	f.clear(largest)
}

func (f *Forest[Leaf]) clear(t *tree[Leaf]) {
	f.nodeCount -= deleteKeys(f.nodes, t.nodes)
	f.idCount -= deleteKeys(f.ids, t.ids)
	if len(t.leaves) > 0 {
		t.felled = t.leaves
	}
	t.nodes, t.ids, t.leaves = map[probes.BpfStackNodeKey]*node{}, map[probes.BpfStackIdKey]struct{}{}, map[uint32]*Leaf{}
}

func deleteKeys[Key comparable, Value, Mirror any](table Table[Key, Value], entries map[Key]Mirror) int {
	if len(entries) > 0 {
		table.Delete(slices.Collect(maps.Keys(entries)))
	}
	return len(entries)
}
