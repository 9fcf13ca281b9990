package loader

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// listedProcesses reads the probes' table of processes, by key.
func (k *kernel) listedProcesses() map[uint64]probes.BpfProcessState {
	const batch = 64
	listed := map[uint64]probes.BpfProcessState{}
	keys, states := make([]uint64, batch), make([]probes.BpfProcessState, batch)
	// Unlike a walk by keys, this does not start again when an entry is deleted under it.
	for cursor := new(ebpf.MapBatchCursor); ; {
		count, err := k.Processes.BatchLookup(cursor, keys, states, nil)
		for i := range count {
			listed[keys[i]] = states[i]
		}
		if err != nil {
			return listed
		}
	}
}

// stateOf returns the state of a process's present image. Its serial is 0 if it is not listed.
func (k *kernel) stateOf(hostPID uint32) (state probes.BpfProcessState) {
	_ = k.Processes.Lookup(uint64(hostPID), &state)
	return state
}

// enlist adds a process to the table, as the probes do, unless it is there.
func (k *kernel) enlist(ids probes.BpfProcessIds) (source.Process, bool) {
	serial := k.stateOf(ids.HostPid).Serial
	if serial == 0 {
		_ = k.Processes.Update(uint64(ids.HostPid), &probes.BpfProcessState{Ids: ids, Serial: k.newSerial()}, ebpf.UpdateNoExist)
		serial = k.stateOf(ids.HostPid).Serial
	}
	return processOf(serial, ids), serial != 0
}

// enlistScanned keeps the serial that the scan saw, which may have ended since.
func (k *kernel) enlistScanned(process *scannedProcess) (source.Process, bool) {
	if process.serial == 0 {
		listed, _ := k.enlist(process.ids)
		process.serial = listed.Serial
	}
	return processOf(process.serial, process.ids), process.serial != 0
}

// mark is only for the probes' haste, so a full table does no harm.
func (k *kernel) mark(serial uint32, mark probes.BpfMark) { _ = k.Marks.Put(serial, uint32(mark)) }

func (k *kernel) unmark(serial uint32) { _ = k.Marks.Delete(serial) }

func (k *kernel) newSerial() uint32 { return uint32(atomic.AddUint64(&k.shared.LastSerial, 1)) }

// scan is the code that processes had mapped at one moment, by their PIDs in our /proc.
type scan map[int]*scannedProcess

type scannedProcess struct {
	ids    probes.BpfProcessIds
	serial uint32
	files  []scannedFile
}

type scannedFile struct {
	key        probes.BpfFileKey
	start, end uint64
	thread     int // one that was alive
}

// scan is far quicker than reading /proc, and sees through overlays.
func (k *kernel) scan() (scan, error) {
	listing, err := k.scanner.Open()
	if err != nil {
		return nil, fmt.Errorf("scan the mappings of processes: %w", err)
	}
	defer listing.Close()
	found := scan{}
	reader := bufio.NewReaderSize(retrying{listing}, 32<<10)
	record := make([]byte, unsafe.Sizeof(probes.BpfMappedFile{}))
	for {
		if _, err := io.ReadFull(reader, record); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, fmt.Errorf("scan the mappings of processes: %w", err)
		}
		mapped := view[probes.BpfMappedFile](record)
		pid := int(mapped.Ids.LocalPid)
		process := found[pid]
		if process == nil {
			process = &scannedProcess{ids: mapped.Ids, serial: mapped.Serial}
			found[pid] = process
		}
		// Once a main thread has exited, every other thread lists the mappings again.
		if len(process.files) == 0 || process.files[0].thread == int(mapped.LocalTid) {
			process.files = append(process.files, scannedFile{mapped.File, mapped.Start, mapped.End, int(mapped.LocalTid)})
		}
	}
}

// retrying reads on when the kernel pauses after a million mappings without output.
type retrying struct{ io.Reader }

func (r retrying) Read(into []byte) (int, error) {
	for {
		if n, err := r.Reader.Read(into); !errors.Is(err, unix.EAGAIN) {
			return n, err
		}
	}
}
