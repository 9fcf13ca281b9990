// Package ring reads a BPF ring buffer in place. Unlike the library's reader it
// never blocks, takes no lock and copies nothing, and it maps the data only once,
// which halves what the ring adds to our resident size.
package ring

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// MaxRecord is the size of the largest record that a ring may carry.
const MaxRecord = 256 << 10

// Reader reads one ring, from one goroutine at a time.
type Reader struct {
	consumerPage, producerPages []byte
	consumer, producer          *atomic.Uint64
	data                        []byte
	mask                        uint64
}

// Open maps a ring. The map must outlive the reader.
func Open(ring *ebpf.Map) (*Reader, error) {
	page, size := os.Getpagesize(), int(ring.MaxEntries())
	consumerPage, err := unix.Mmap(ring.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the ring's read position: %w", err)
	}
	// The kernel repeats the data after its end, so that no record wraps.
	producerPages, err := unix.Mmap(ring.FD(), int64(page), page+size+min(size, MaxRecord), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("map the ring's data: %w", err), unix.Munmap(consumerPage))
	}
	return &Reader{
		consumerPage: consumerPage, producerPages: producerPages,
		consumer: (*atomic.Uint64)(unsafe.Pointer(&consumerPage[0])),
		producer: (*atomic.Uint64)(unsafe.Pointer(&producerPages[0])),
		data:     producerPages[page:], mask: uint64(size - 1),
	}, nil
}

// Drain passes visit the records that were there when it began, each aligned to 8
// bytes and valid only during the call. It returns false if it stopped early, at a
// record that a probe is still writing.
func (r *Reader) Drain(visit func(record []byte)) (complete bool) {
	// Probes on every processor read this position, so it is written seldom.
	const publishEvery = 32 << 10
	position, end := r.consumer.Load(), r.producer.Load()
	published := position
	for position < end {
		at := position & r.mask
		header := atomic.LoadUint32((*uint32)(unsafe.Pointer(&r.data[at])))
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			break
		}
		size := uint64(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		if header&unix.BPF_RINGBUF_DISCARD_BIT == 0 {
			visit(r.data[at+unix.BPF_RINGBUF_HDR_SZ:][:size])
		}
		position += unix.BPF_RINGBUF_HDR_SZ + (size+7)&^7
		if position-published >= publishEvery {
			r.consumer.Store(position)
			published = position
		}
	}
	r.consumer.Store(position)
	return position == end
}

// Written returns how many bytes the probes have reserved since the ring was made.
func (r *Reader) Written() uint64 { return r.producer.Load() }

// Consumed returns how many of them have been drained.
func (r *Reader) Consumed() uint64 { return r.consumer.Load() }

// Close unmaps the ring.
func (r *Reader) Close() error {
	return errors.Join(unix.Munmap(r.consumerPage), unix.Munmap(r.producerPages))
}
