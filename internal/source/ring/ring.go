// Package ring reads a BPF ring buffer. Unlike the library's reader it never waits for
// records, it maps the data only once, which halves what the ring adds to our resident
// size, and it can keep room in the ring while Go's scheduler holds the reader up.
package ring

// #cgo CFLAGS: -Wall -Werror
// #include "spill.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// maxRecord is the size of the largest record that a ring may carry.
const maxRecord = 256 << 10

// Reader reads one ring, from one goroutine at a time.
type Reader struct {
	mappings [][]byte
	producer *atomic.Uint64
	spill    *C.struct_spill
	records  []byte
	consumed uint64
}

// Open maps a ring. The map must outlive the reader. KeepRoom may use spillBytes of our
// own memory, of which only what holds records is resident.
func Open(ring *ebpf.Map, spillBytes int) (*Reader, error) {
	r := new(Reader)
	spillBytes = max(spillBytes, WordBytes+maxRecord)
	var err error
	mapped := func(file, offset, bytes, protection, flags int) []byte {
		memory, failure := unix.Mmap(file, int64(offset), bytes, protection, flags)
		if err = errors.Join(err, failure); failure == nil {
			r.mappings = append(r.mappings, memory)
		}
		return memory
	}
	const writable = unix.PROT_READ | unix.PROT_WRITE
	page, size := os.Getpagesize(), int(ring.MaxEntries())
	consumer := mapped(ring.FD(), 0, page, writable, unix.MAP_SHARED)
	// The kernel repeats the data after its end, so that no record wraps.
	producer := mapped(ring.FD(), page, page+size+min(size, maxRecord), unix.PROT_READ, unix.MAP_SHARED)
	own := mapped(-1, 0, page+spillBytes, writable, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("map the ring: %w", err), r.Close())
	}
	_ = unix.Madvise(own, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
	r.producer, r.records = (*atomic.Uint64)(unsafe.Pointer(&producer[0])), own[page:]
	r.spill = (*C.struct_spill)(unsafe.Pointer(&own[0]))
	*r.spill = C.struct_spill{
		consumer: (*C.uint64_t)(unsafe.Pointer(&consumer[0])), producer: (*C.uint64_t)(unsafe.Pointer(&producer[0])),
		ring: (*C.char)(unsafe.Pointer(&producer[page])), ring_bytes: C.uint64_t(size),
		records: (*C.char)(unsafe.Pointer(&r.records[0])), records_bytes: C.size_t(spillBytes),
	}
	C.pthread_mutex_init(&r.spill.lock, nil)
	return r, nil
}

// Drain passes visit at least the records that were there when it began, each aligned to 8
// bytes and valid only during the call. It returns false if it stopped early, at a
// record that a probe is still writing.
func (r *Reader) Drain(visit func(record []byte)) (complete bool) {
	for end := r.Written(); ; {
		batch, before := C.next_batch(r.spill), r.consumed
		for records := r.records[batch.start:batch.end]; len(records) > 0; {
			var record []byte
			record, records = Next(records)
			visit(record)
		}
		if r.consumed = uint64(batch.position); r.consumed >= end || r.consumed == before {
			return r.consumed >= end
		}
	}
}

// Written returns how many bytes the probes have reserved since the ring was made.
func (r *Reader) Written() uint64 { return r.producer.Load() }

// Consumed returns how many of them have been drained.
func (r *Reader) Consumed() uint64 { return r.consumed }

// KeepRoom empties the ring into our own memory, for Drain to find there, whenever poller,
// an epoll descriptor, has an event and the ring holds the given number of bytes. Each time
// it writes to doorbell, an eventfd. It runs beside the reader, in one call of C, so neither
// a garbage collection nor the other goroutines can pause it.
func (r *Reader) KeepRoom(poller uintptr, above uint64, doorbell uintptr) {
	C.keep_room(r.spill, C.int(poller), C.uint64_t(above), C.int(doorbell))
}

// StopKeepingRoom makes KeepRoom return at its poller's next event.
func (r *Reader) StopKeepingRoom() { C.stop_keeping_room(r.spill) }

// Close unmaps the ring. KeepRoom must have returned.
func (r *Reader) Close() (err error) {
	for _, memory := range r.mappings {
		err = errors.Join(err, unix.Munmap(memory))
	}
	return err
}
