package loader

import (
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// target is the process that a link is for. A link for all would put breakpoints into
// every private mapping of the file, also where a program only reads it.
type target struct {
	pid, thread int
	serial      uint32
	library     uint8
	uid         uint32
}

func (t target) cookie() uint64 {
	return uint64(uint32(t.library)<<probes.BpfCookieShiftCOOKIE_LIBRARY | t.serial<<probes.BpfCookieShiftCOOKIE_SERIAL)
}

func descriptorPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// link returns the links that it made, even with an error.
func (k *kernel) link(file *os.File, wanted plan, to target) (links []link.Link, err error) {
	executable, err := link.OpenExecutable(descriptorPath(file))
	if err != nil {
		return nil, err
	}
	k.linking.Lock()
	defer k.linking.Unlock()
	// Returns first: a return without its entry is ignored, but an entry would wait for its return.
	for _, part := range []struct {
		program  *ebpf.Program
		at       []probe
		atReturn bool
	}{
		{k.CallReturn, wanted.returns, true}, {k.CallReturn, wanted.sites, false},
		{k.CallEntry, wanted.entries, false}, {k.Tripwire, wanted.tripwires, false},
	} {
		made, err := k.linkProgram(executable, part.program, part.at, part.atReturn, to)
		if links = append(made, links...); err != nil {
			return links, err
		}
	}
	return links, nil
}

func (k *kernel) linkProgram(file *link.Executable, program *ebpf.Program, at []probe, atReturn bool, to target) ([]link.Link, error) {
	if to.pid <= 0 || to.thread <= 0 {
		return nil, unix.ESRCH
	}
	single, multi := file.Uprobe, file.UprobeMulti
	if atReturn {
		single, multi = file.Uretprobe, file.UretprobeMulti
	}
	if k.multi && len(at) > 0 {
		options := &link.UprobeMultiOptions{PID: uint32(to.pid)}
		for _, one := range at {
			options.Addresses, options.Cookies = append(options.Addresses, one.offset), append(options.Cookies, one.cookie|to.cookie())
		}
		all, err := multi(nil, program, options)
		if err != nil {
			return nil, err
		}
		return []link.Link{all}, nil
	}
	var links []link.Link
	for _, one := range at {
		made, err := single("", program, &link.UprobeOptions{Address: one.offset, Cookie: one.cookie | to.cookie(), PID: to.thread})
		if err != nil {
			return links, err
		}
		links = append(links, made)
	}
	return links, nil
}

// pin makes links of the older kind, which alone can hang on any thread. They only keep breakpoints in place.
func (k *kernel) pin(file *os.File, offsets []uint64, thread int) (links []link.Link, err error) {
	executable, err := link.OpenExecutable(descriptorPath(file))
	if err != nil {
		return nil, err
	}
	program, err := emptyProgram(ebpf.AttachNone)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	k.linking.Lock()
	defer k.linking.Unlock()
	for _, offset := range offsets {
		made, err := executable.Uprobe("", program, &link.UprobeOptions{Address: offset, PID: thread})
		if err != nil {
			return links, err
		}
		links = append(links, made)
	}
	return links, nil
}

// attachTrial attaches the return probe so that it does nothing.
func (k *kernel) attachTrial(path string, offset uint64, pid int) (io.Closer, error) {
	executable, err := link.OpenExecutable(path)
	if err != nil {
		return nil, err
	}
	links, err := k.linkProgram(executable, k.CallReturn, []probe{{offset, noRow}}, true, target{pid: pid, thread: pid})
	if err != nil {
		return nil, err
	}
	return links[0], nil
}

func (k *kernel) closeLinks(links []link.Link) {
	if k.multi {
		closeTogether(links)
	} else {
		k.closeSingles(links)
	}
}

// closeTogether overlaps the grace period that each link waits for.
func closeTogether(links []link.Link) {
	var closing sync.WaitGroup
	for _, one := range links {
		closing.Go(func() { one.Close() })
	}
	closing.Wait()
}

// closeSingles gives way to attaching. The kernel makes and closes links of the older kind
// under one lock, which each closing holds for a grace period.
func (k *kernel) closeSingles(links []link.Link) {
	for _, one := range links {
		k.closingSingle.Lock()
		k.linking.RLock()
		if k.multi { // multi-links do not take that lock
			k.linking.RUnlock()
			one.Close()
		} else {
			one.Close()
			k.linking.RUnlock()
		}
		k.closingSingle.Unlock()
	}
}

func emptyProgram(attach ebpf.AttachType) (*ebpf.Program, error) {
	return ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: attach, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
}

// haveMultiLinks tells whether one link can carry all the probes of a file, for all threads
// of a process. At first its PID meant one thread. The fix also made the kernel refuse a
// negative PID before it looks at the path.
func haveMultiLinks() bool {
	program, err := emptyProgram(ebpf.AttachTraceUprobeMulti)
	if err != nil {
		return false
	}
	defer program.Close()
	notAFile, err := link.OpenExecutable("/")
	if err != nil || features.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	_, err = notAFile.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return errors.Is(err, unix.EINVAL)
}
