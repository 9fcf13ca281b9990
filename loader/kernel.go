package loader

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// kernel is what we have loaded into the kernel.
type kernel struct {
	probes.BpfObjects
	collection *ebpf.Collection
	sharedPage []byte
	shared     *probes.BpfSharedState
	// multi says that one link can carry all the probes of a file.
	multi bool

	scanner     *link.Iter
	tracepoints []link.Link
	identifying sync.Mutex

	// linking is held while links are made, and closingSingle while one of the older kind closes.
	linking       sync.RWMutex
	closingSingle sync.Mutex
	detaching     sync.WaitGroup
}

func loadKernel(config source.Config) (*kernel, error) {
	k := &kernel{multi: haveMultiLinks()}
	spec, err := k.specFor(config)
	if err != nil {
		return nil, err
	}
	if k.collection, err = ebpf.NewCollection(spec); err != nil {
		return nil, explainLoadError(err)
	}
	// Assign takes what it finds out of the collection, and the stack resolver needs the maps.
	all := *k.collection
	all.Maps, all.Programs, all.Variables = maps.Clone(all.Maps), maps.Clone(all.Programs), maps.Clone(all.Variables)
	if err := errors.Join(all.Assign(&k.BpfObjects), k.prepare(config.Table)); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kernel) specFor(config source.Config) (*ebpf.CollectionSpec, error) {
	spec, err := probes.LoadBpf()
	if err != nil {
		return nil, err
	}
	var parts probes.BpfSpecs
	if err := spec.Assign(&parts); err != nil {
		return nil, err
	}
	if k.multi {
		for _, program := range []*ebpf.ProgramSpec{parts.CallEntry, parts.CallReturn, parts.Tripwire} {
			program.AttachType = ebpf.AttachTraceUprobeMulti
		}
	}
	parts.Ring.MaxEntries = 1 << bits.Len32(config.BufferBytes-1)
	if len(config.PIDs) == 0 {
		parts.Targets.MaxEntries = 1 // its buckets alone take a megabyte
	}
	namespace, _, err := preflight.PIDNamespace()
	return spec, errors.Join(err,
		parts.RingBytes.Set(uint64(parts.Ring.MaxEntries)),
		parts.OnlyTargets.Set(len(config.PIDs) > 0),
		parts.TakeStacks.Set(config.Stacks),
		parts.ObserverPidNamespace.Set(namespace))
}

func explainLoadError(err error) error {
	var refusal *ebpf.VerifierError
	switch {
	case errors.As(err, &refusal) && len(refusal.Log) > 0 && os.Getenv("GPUMEMTOP_VERIFIER_LOG") != "":
		fmt.Fprintf(os.Stderr, "%+v\n", refusal)
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("the kernel forbids loading probes: %w; "+
			"run on the host or in a privileged container, without lockdown=confidentiality", err)
	}
	return fmt.Errorf("load the probes: %w; Linux 6.1 or later is needed, "+
		"and GPUMEMTOP_VERIFIER_LOG=1 prints the kernel's reasons", err)
}

func (k *kernel) prepare(table *apis.Table) (err error) {
	if err := writeHooks(k.Hooks, table); err != nil {
		return err
	}
	if k.sharedPage, err = unix.Mmap(k.Shared.FD(), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return fmt.Errorf("map the probes' counters: %w", err)
	}
	k.shared = (*probes.BpfSharedState)(unsafe.Pointer(&k.sharedPage[0]))
	if k.scanner, err = link.AttachIter(link.IterOptions{Program: k.ListMappedFiles}); err != nil {
		return fmt.Errorf("attach the scan of mappings: %w", err)
	}
	return nil
}

func (k *kernel) attachTracepoints() error {
	// Ends first, so that no process is listed whose end would be missed.
	for _, program := range []*ebpf.Program{k.ThreadExited, k.ProcessExecuted, k.ProcessForked, k.AddressSpaceUnlocked} {
		tracepoint, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return fmt.Errorf("attach %s: %w", program, err)
		}
		k.tracepoints = append(k.tracepoints, tracepoint)
	}
	return nil
}

// missedRuns counts the times that the kernel skipped a tracepoint's program, which
// it does while another run of it is pre-empted on the same processor.
func (k *kernel) missedRuns() (missed uint64) {
	for _, program := range []*ebpf.Program{k.ProcessExecuted, k.AddressSpaceUnlocked} {
		if stats, err := program.Stats(); err == nil {
			missed += stats.RecursionMisses
		}
	}
	return missed
}

func (k *kernel) close() {
	closeTogether(k.tracepoints)
	k.detaching.Wait()
	if k.scanner != nil {
		k.scanner.Close()
	}
	// A file system may hold up an identification for ever, and it must not find the page gone.
	k.identifying.Lock()
	defer k.identifying.Unlock()
	if k.sharedPage != nil {
		_ = unix.Munmap(k.sharedPage)
		k.sharedPage = nil
	}
	k.collection.Close()
}
