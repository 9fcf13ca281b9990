package capture

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

type testTable[Key comparable, Value any] struct {
	entries  map[Key]Value
	capacity int
}

func (t testTable[Key, Value]) Capacity() int { return t.capacity }

func (t testTable[Key, Value]) Put(key *Key, value *Value) error {
	if len(t.entries) == t.capacity {
		return errors.New("full")
	}
	t.entries[*key] = *value
	return nil
}

func (t testTable[Key, Value]) Delete(keys []Key) {
	for _, key := range keys {
		delete(t.entries, key)
	}
}

type (
	nodeMap = map[probes.BpfStackNodeKey]probes.BpfStackNode
	idMap   = map[probes.BpfStackIdKey]uint32
)

func newLink(nodeCapacity int) (Link, nodeMap, idMap) {
	nodes, ids := nodeMap{}, idMap{}
	return Link{
		Nodes: testTable[probes.BpfStackNodeKey, probes.BpfStackNode]{nodes, nodeCapacity},
		IDs:   testTable[probes.BpfStackIdKey, uint32]{ids, 64},
	}, nodes, ids
}

const testSP = 0x7000_0000

// randomStack makes a stack in which each value decides where the next one lies.
func randomStack(random *rand.Rand) (reads []unwind.Read) {
	for address := uint64(testSP); len(reads) < 150; {
		value := uint64(len(reads)%7 + 1)
		if random.IntN(40) == 0 {
			value = random.Uint64N(400) + 1
		}
		reads = append(reads, unwind.Read{Address: address, Value: value})
		address += 8 * value
	}
	return reads
}

// recognise does what stack_recognise does in the probes.
func recognise(t *testing.T, nodes nodeMap, sample *Sample, stack []unwind.Read) uint32 {
	memory := map[uint64]uint64{}
	for _, read := range stack {
		memory[(read.Address-testSP)/8] = read.Value
	}
	key := probes.BpfStackNodeKey{Process: sample.Header.Process, Parent: sample.Epoch, Place: testSP}
	for node, found := nodes[key]; found; node, found = nodes[key] {
		key.Parent, key.Place, key.Value = node.Id, uint64(node.Count), 0
		for i, slot := range node.Slots[:node.Count] {
			word := slot & 0xffff
			if uint32(word)-node.FirstWord >= node.Words || node.Words > windowWords {
				t.Fatalf("word %d is outside the window of %+v", word, node)
			}
			if memory[word] != slot>>16 {
				key.Place, key.Value = uint64(i), memory[word]
				break
			}
		}
		if key.Place == uint64(node.Count) && node.IsLeaf != 0 {
			return node.Id
		}
	}
	return 0
}

func sampleOf(process, epoch uint32) *Sample {
	return &Sample{BpfStackSample: probes.BpfStackSample{Header: probes.BpfStackHeader{Process: process}, Sp: testSP, Epoch: epoch}}
}

func TestAStackIsRecognisedOnlyAsItself(t *testing.T) {
	link, nodes, _ := newLink(32768)
	forest := NewForest[[]unwind.Read](link)
	random := rand.New(rand.NewPCG(1, 2))
	var stacks [][]unwind.Read
	for i := range 1000 {
		stack := randomStack(random)
		sample := sampleOf(1, 0)
		if sample.Leaf = recognise(t, nodes, sample, stack); sample.Leaf != 0 && !reflect.DeepEqual(*forest.Leaf(sample), stack) {
			t.Fatalf("stack %d was taken for another", i)
		}
		forest.Learn(sample, stack, &stack)
		stacks = append(stacks, stack)
	}
	for i, stack := range stacks {
		sample := sampleOf(1, 0)
		if sample.Leaf = recognise(t, nodes, sample, stack); sample.Leaf == 0 || !reflect.DeepEqual(*forest.Leaf(sample), stack) {
			t.Fatalf("stack %d is not recognised", i)
		}
		if recognise(t, nodes, sampleOf(1, 1), stack) != 0 {
			t.Fatalf("stack %d is recognised after new code was mapped", i)
		}
	}
}

func TestLearningGoesOnWhenTheMapsAreFullAndLeavesNothing(t *testing.T) {
	link, nodes, ids := newLink(512)
	forest := NewForest[int](link)
	random := rand.New(rand.NewPCG(3, 4))
	const processes = 10
	for i := range uint32(2000) {
		sample, stack := sampleOf(i%processes, i/1500), randomStack(random)
		leaf := forest.Learn(sample, stack, new(int))
		if leaf == 0 || recognise(t, nodes, sample, stack) != leaf {
			t.Fatalf("stack %d was not learnt", i)
		}
		forest.Name(sample, leaf, i)
	}
	for process := range uint32(processes) {
		forest.Forget(process)
	}
	if len(nodes)+len(ids) > 0 {
		t.Errorf("%d nodes and %d IDs are left", len(nodes), len(ids))
	}
}
