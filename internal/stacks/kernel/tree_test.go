package kernel

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

func newMap[Key, Value any](t *testing.T, entries uint32) *ebpf.Map {
	table, err := ebpf.NewMap(&ebpf.MapSpec{
		Type: ebpf.Hash, MaxEntries: entries,
		KeySize: uint32(reflect.TypeFor[Key]().Size()), ValueSize: uint32(reflect.TypeFor[Value]().Size()),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { table.Close() })
	return table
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
func recognise(t *testing.T, nodes *ebpf.Map, sample *Sample, stack []unwind.Read) uint32 {
	memory := map[uint64]uint64{}
	for _, read := range stack {
		memory[(read.Address-testSP)/8] = read.Value
	}
	key := probes.BpfStackNodeKey{Process: sample.Header.Process, Parent: sample.Epoch, Place: testSP}
	for node := new(probes.BpfStackNode); nodes.Lookup(&key, node) == nil; {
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
	nodes := newMap[probes.BpfStackNodeKey, probes.BpfStackNode](t, 32768)
	forest := NewForest[[]unwind.Read](nodes, newMap[probes.BpfStackIdKey, uint32](t, 64))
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
	nodes, ids := newMap[probes.BpfStackNodeKey, probes.BpfStackNode](t, 512), newMap[probes.BpfStackIdKey, uint32](t, 64)
	forest := NewForest[int](nodes, ids)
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
	for _, table := range []*ebpf.Map{nodes, ids} {
		if key, err := table.NextKeyBytes(nil); key != nil || err != nil {
			t.Errorf("the key %x is left (%v)", key, err)
		}
	}
}
