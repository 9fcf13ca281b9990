package ring

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

const (
	ringBytes  = 256 << 10
	largest    = 16 << 10
	spillBytes = 8 << 20
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a ring whose reader keeps room, and a program that writes to it.
type rig struct {
	*Reader
	source  *ebpf.Map
	program *ebpf.Program
}

func newRig(t *testing.T) *rig {
	testrig.NeedRoot(t)
	ring := must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.RingBuf, MaxEntries: ringBytes}))
	source := must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: WordBytes + largest, MaxEntries: 1}))
	// It discards one record, and then sends the bytes of source, whose first word says how many.
	program := must(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Syscall, Flags: unix.BPF_F_SLEEPABLE, Instructions: asm.Instructions{
		asm.LoadMapPtr(asm.R1, ring.FD()), asm.Mov.Imm(asm.R2, 13), asm.Mov.Imm(asm.R3, 0), asm.FnRingbufReserve.Call(),
		asm.JEq.Imm(asm.R0, 0, "send"),
		asm.Mov.Reg(asm.R1, asm.R0), asm.Mov.Imm(asm.R2, unix.BPF_RB_NO_WAKEUP), asm.FnRingbufDiscard.Call(),
		asm.LoadMapValue(asm.R2, source.FD(), 0).WithSymbol("send"),
		asm.LoadMem(asm.R3, asm.R2, 0, asm.DWord), asm.And.Imm(asm.R3, largest-1), asm.Add.Imm(asm.R2, WordBytes),
		asm.LoadMapPtr(asm.R1, ring.FD()), asm.Mov.Imm(asm.R4, unix.BPF_RB_FORCE_WAKEUP), asm.FnRingbufOutput.Call(),
		asm.Return(),
	}}))
	r := &rig{must(Open(ring, spillBytes)), source, program}

	poller, stop, doorbell := must(unix.EpollCreate1(0)), must(unix.Eventfd(0, 0)), must(unix.Eventfd(0, 0))
	for _, file := range []int{ring.FD(), stop} {
		must(0, unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, file, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}))
	}
	var keeping sync.WaitGroup
	keeping.Go(func() { r.KeepRoom(uintptr(poller), ringBytes/4, uintptr(doorbell)) })
	t.Cleanup(func() {
		r.StopKeepingRoom()
		must(unix.Write(stop, binary.NativeEndian.AppendUint64(nil, 1)))
		keeping.Wait()
		must(0, errors.Join(r.Close(), program.Close(), source.Close(), ring.Close(),
			unix.Close(poller), unix.Close(stop), unix.Close(doorbell)))
	})
	return r
}

// send reports whether the ring had room.
func (r *rig) send(record []byte) bool {
	value := make([]byte, WordBytes+largest)
	binary.NativeEndian.PutUint64(value, uint64(len(record)))
	copy(value[WordBytes:], record)
	must(0, r.source.Put(uint32(0), value))
	return must(r.program.Run(new(ebpf.RunOptions))) == 0
}

// numbered gives each record a size and contents of its own.
func numbered(number int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	return bytes.Repeat([]byte{byte(number)}, 1+random.IntN(largest-1))
}

func (r *rig) drainInOrder(t *testing.T, next *int) {
	r.Drain(func(record []byte) {
		if want := numbered(*next); !bytes.Equal(record, want) {
			t.Fatalf("record %d has %d bytes of %d, want %d of %d", *next, len(record), record[0], len(want), want[0])
		}
		*next++
	})
}

func TestRecordsKeepTheirOrderWhoeverMovesThem(t *testing.T) {
	const records = 3000
	r, random, next := newRig(t), rand.New(rand.NewPCG(2, 3)), 0
	for number := range records {
		testrig.Eventually(t, "room in the ring", func() bool { return r.send(numbered(number)) })
		if random.IntN(20) == 0 {
			r.drainInOrder(t, &next)
		}
	}
	if r.drainInOrder(t, &next); next != records || r.Consumed() != r.Written() {
		t.Errorf("got %d records of %d, and %d bytes of %d", next, records, r.Consumed(), r.Written())
	}
}

func TestAReaderThatNeverComesCostsBoundedMemory(t *testing.T) {
	r, sent, sentBytes, next := newRig(t), 0, 0, 0
	for ; sentBytes < spillBytes; sent++ {
		testrig.Eventually(t, "room in the ring", func() bool { return r.send(numbered(sent)) })
		sentBytes += len(numbered(sent))
	}
	for ; r.send(numbered(sent)); sent++ {
		if sentBytes += len(numbered(sent)); sentBytes > spillBytes+ringBytes {
			t.Fatal("the ring never fills")
		}
	}
	r.drainInOrder(t, &next)
	if r.drainInOrder(t, &next); next != sent {
		t.Errorf("got %d records of %d", next, sent)
	}
	if kept := residentBytes(r.records); kept > 1<<20 {
		t.Errorf("%d bytes stay resident", kept)
	}
}

func residentBytes(memory []byte) int {
	pages := make([]byte, len(memory)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		panic(errno)
	}
	return bytes.Count(pages, []byte{1}) * os.Getpagesize()
}
