package loader

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// attachment is one set of probes on one file, for one process or for all.
type attachment struct {
	number uint32
	links  []link.Link
	since  uint64
	// unjudged says that processes may have used the file before the probes came, and
	// have not been looked at yet.
	unjudged bool
}

// places are probes that share a program.
type places struct{ offsets, cookies []uint64 }

func descriptorPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

func (k *kernel) attach(file *os.File, sites []library.Site, table *apis.Table, pid int) (*attachment, error) {
	const numbers = 1 << (probes.BpfCookieShiftCOOKIE_PAGES_BEFORE - probes.BpfCookieShiftCOOKIE_ATTACHMENT)
	k.lastAttachment = (k.lastAttachment + 1) % numbers
	a := &attachment{number: k.lastAttachment}
	var entries, returns places
	for _, site := range sites {
		cookie := uint64(site.Row) | uint64(a.number)<<probes.BpfCookieShiftCOOKIE_ATTACHMENT |
			uint64(site.PagesBefore)<<probes.BpfCookieShiftCOOKIE_PAGES_BEFORE | uint64(site.PagesFrom)<<probes.BpfCookieShiftCOOKIE_PAGES_FROM
		entries = places{append(entries.offsets, site.Offset), append(entries.cookies, cookie)}
		if table.Rows[site.Row].When != apis.AtEntry {
			returns = places{append(returns.offsets, site.Offset), append(returns.cookies, cookie)}
		}
	}
	k.attachedAt.Store(a.number, uint64(math.MaxUint64))
	// Returns first: a return without its entry is ignored, but an entry would wait for its return.
	path := descriptorPath(file)
	returnLinks, err := k.link(path, k.CallReturn, returns, pid)
	a.links = returnLinks
	if err == nil {
		var entryLinks []link.Link
		entryLinks, err = k.link(path, k.CallEntry, entries, pid)
		a.links = append(entryLinks, returnLinks...)
	}
	if err != nil {
		k.detach(a)
		return nil, err
	}
	a.since = now()
	k.attachedAt.Store(a.number, a.since)
	return a, nil
}

// link returns the links that it made, even with an error.
func (k *kernel) link(path string, program *ebpf.Program, at places, pid int) (links []link.Link, err error) {
	file, err := link.OpenExecutable(path)
	if err != nil || len(at.offsets) == 0 {
		return nil, err
	}
	single, multi := file.Uprobe, file.UprobeMulti
	if program == k.CallReturn {
		single, multi = file.Uretprobe, file.UretprobeMulti
	}
	if k.multi {
		all, err := multi(nil, program, &link.UprobeMultiOptions{Addresses: at.offsets, Cookies: at.cookies, PID: uint32(pid)})
		if err != nil {
			return nil, err
		}
		return []link.Link{all}, nil
	}
	for i, offset := range at.offsets {
		one, err := single("", program, &link.UprobeOptions{Address: offset, Cookie: at.cookies[i], PID: pid})
		if err != nil {
			return links, err
		}
		links = append(links, one)
	}
	return links, nil
}

// attachTrial attaches the return probe with a row that the table lacks, so it does nothing.
func (k *kernel) attachTrial(path string, offset uint64, pid int) (io.Closer, error) {
	const noRow = 1<<probes.BpfCookieShiftCOOKIE_ATTACHMENT - 1
	links, err := k.link(path, k.CallReturn, places{[]uint64{offset}, []uint64{noRow}}, pid)
	if err != nil {
		return nil, err
	}
	return links[0], nil
}

// detach returns at once. The channel is closed when the probes are gone.
func (k *kernel) detach(a *attachment) <-chan struct{} {
	gone := make(chan struct{})
	k.detaching.Go(func() {
		closeAll(a.links)
		close(gone)
	})
	// Its last calls may still be on their way.
	time.AfterFunc(time.Minute, func() { k.attachedAt.Delete(a.number) })
	return gone
}

// closeAll overlaps the grace period that each link waits for. Hundreds of links are
// of the older kind, whose closing the kernel does one at a time anyway.
func closeAll(links []link.Link) {
	const atOnce = 4
	for group := range slices.Chunk(links, atOnce) {
		var closing sync.WaitGroup
		for _, one := range group {
			closing.Go(func() { one.Close() })
		}
		closing.Wait()
	}
}

// multiLinksFilterByProcess tells whether a multi-link's PID means all its threads.
// At first it meant one. The fix also made the kernel refuse a negative PID before
// it looks at the path.
func multiLinksFilterByProcess() bool {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return false
	}
	defer program.Close()
	notAFile, err := link.OpenExecutable("/")
	if err != nil {
		return false
	}
	_, err = notAFile.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return errors.Is(err, unix.EINVAL)
}
