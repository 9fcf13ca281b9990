package capture

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

func encode[T record](record T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, record)
	return data
}

func blockRecord(token uint32, address uint64, firstByte byte) []byte {
	header := probes.BpfStackHeader{Kind: uint32(probes.BpfStackRecordKindSTACK_RECORD_BLOCK), Token: token}
	return encode(probes.BpfStackBlock{Header: header, Address: address, Bytes: [blockBytes]byte{firstByte}})
}

func sampleRecord(process, token uint32, size uint64, unreadable uint64) []byte {
	header := probes.BpfStackHeader{Kind: uint32(probes.BpfStackRecordKindSTACK_RECORD_SAMPLE), Process: process, Token: token}
	return encode(probes.BpfStackSample{Header: header, Sp: 0x1000, End: 0x41000, Size: size, Unreadable: unreadable})
}

func testAssembler() assembler { return newAssembler(func() {}, func(CodeChange) {}) }

func TestSamplesKeepTheirOwnVersionOfEachBlock(t *testing.T) {
	a := testAssembler()
	for _, record := range [][]byte{
		blockRecord(1, 0x1000, 10), blockRecord(1, 0x2000, 20), sampleRecord(0, 1, 0, 0),
		blockRecord(2, 0x1000, 11), sampleRecord(0, 2, 0, 0),
		blockRecord(3, 0x41000, 99), sampleRecord(0, 3, 0, 0b10),
	} {
		a.add(record)
	}
	for _, test := range []struct {
		token         uint32
		address, want uint64
		err           error
	}{
		{1, 0x1000, 10, nil}, {2, 0x1000, 11, nil}, {2, 0x2000, 20, nil},
		{2, 0x1100, 0, ErrNotCopied}, {3, 0x1000, 0, ErrNotCopied}, {3, 0x2000, 0, ErrNotCopied},
		{1, 0xff8, 0, ErrBeyondCopy}, {3, 0x41000, 0, ErrBeyondCopy},
	} {
		if got, err := a.waiting[test.token].Word(test.address); got != test.want || !errors.Is(err, test.err) {
			t.Errorf("%+v: got %d and %v", test, got, err)
		}
	}
}

func TestAFloodLeavesRoomForLargeAllocationsAndOtherProcesses(t *testing.T) {
	a := testAssembler()
	const flood = 10000
	for token := range uint32(flood) {
		a.add(sampleRecord(1, token, 64, 0))
	}
	a.add(sampleRecord(1, flood, LargeAllocation, 0))
	a.add(sampleRecord(2, flood+1, 64, 0))
	if a.take(flood-1) != nil || a.take(flood) == nil || a.take(flood+1) == nil {
		t.Error("the wrong samples were kept")
	}
	a.now = 2 * maxWait
	if a.expire(); a.waitingBytes+len(a.waiting)+len(a.threads)+len(a.processBytes) != 0 {
		t.Errorf("%d bytes and %d threads are left", a.waitingBytes, len(a.threads))
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(blockRecord(1, 0x1000, 10), sampleRecord(0, 1, 0, 0), uint64(0x1000))
	f.Fuzz(func(t *testing.T, first, second []byte, address uint64) {
		a := testAssembler()
		a.add(first)
		a.add(second)
		for token := range a.waiting {
			_, _ = a.take(token).Word(address)
		}
		if a.waitingBytes != 0 {
			t.Errorf("%d bytes are left", a.waitingBytes)
		}
	})
}
