package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// FileName is in the path of the library's mappings.
const FileName = "libgpumemtop-agent.so"

// Plan says what the library does in one job.
type Plan struct {
	Table *apis.Table
	// OnlyHolds makes a process wait for the probes, and report nothing.
	OnlyHolds bool
	// HoldsAtStart makes it wait as it starts too, for probes on functions that have no wrapper.
	HoldsAtStart bool
	Stacks, Deep bool
	// Keeper is the PID of a process of the job's user that has Job.Files open, from
	// KeptFrom on. The job opens them there, so no folder need allow writing or execution.
	Keeper, KeptFrom int
	UID, GID         uint32
}

// Job is the library for one command, and the page that its processes share.
type Job struct {
	Rendezvous Rendezvous
	library    *os.File
	libraryID  unix.Stat_t
	page       *sharedMemory
	state      *cJob
	// stackMemory is the source's, but the stack resolver uses it for longer.
	stackMemory *sharedMemory
	pools       closedPools
}

// NewJob makes the files. The library is empty until Write.
func NewJob() (*Job, error) {
	j := &Job{Rendezvous: Rendezvous{Address: "gpumemtop-" + rand.Text()}, pools: closedPools{byFile: map[string]*apis.API{}}}
	_, _ = rand.Read(j.Rendezvous.Secret[:]) // never fails
	var err error
	if j.library, err = memoryFile(FileName); err != nil {
		return nil, err
	}
	if err = unix.Fstat(int(j.library.Fd()), &j.libraryID); err == nil {
		j.page, err = newSharedMemory("gpumemtop-job", int(unsafe.Sizeof(cJob{})))
	}
	if err != nil {
		j.library.Close()
		return nil, err
	}
	j.state = overlay[cJob](j.page.bytes)
	return j, nil
}

// Files are for the keeper, in this order.
func (j *Job) Files() []*os.File { return []*os.File{j.library, j.page.file} }

// Write fills the library, and returns the path that LD_PRELOAD takes.
func (j *Job) Write(plan Plan) (path string, err error) {
	kept := func(index int) string { return fmt.Sprintf("/proc/%d/fd/%d", plan.Keeper, plan.KeptFrom+index) }
	settings := cSettings{
		observer_uid: u32(os.Geteuid()), observer_pid: u32(os.Getpid()), job_uid: u32(plan.UID), job_gid: u32(plan.GID),
		page_bytes: u32(os.Getpagesize()), library_inode: u64(j.libraryID.Ino),
	}
	copy(bytesOf(&settings.secret), j.Rendezvous.Secret[:])
	copy(bytesOf(&settings.address), j.Rendezvous.Address)
	copy(bytesOf(&settings.library), kept(0))
	copy(bytesOf(&settings.job), kept(1))
	encoded, err := encodeSettings(settings, plan)
	if err != nil {
		return "", err
	}
	image, err := buildLibrary(encoded, plan.Table)
	if err == nil {
		_, err = j.library.Write(image)
	}
	if err == nil {
		err = seal(j.library, unix.F_SEAL_WRITE)
	}
	if err != nil {
		return "", fmt.Errorf("write the agent: %w", err)
	}
	return kept(0), nil
}

// Unheard counts the requests that did not reach us.
func (j *Job) Unheard() uint32 { return word(&j.state.unheard).Load() }

// Close tells the processes that outlive us to stop reporting.
func (j *Job) Close() {
	word(&j.state.closed).Store(1)
	j.library.Close()
	j.page.close()
	if j.stackMemory != nil {
		j.stackMemory.close()
	}
}

// The operations of futex(2) on shared memory.
const futexWait, futexWake = 0, 1

// sleep returns early when a process or wake asks for it, or if there is work by now.
func (j *Job) sleep(longest time.Duration, hasWork func() bool) {
	asleep := word(&j.state.asleep)
	if asleep.Store(1); !hasWork() {
		timeout := unix.NsecToTimespec(int64(longest))
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(asleep)), futexWait, 1,
			uintptr(unsafe.Pointer(&timeout)), 0, 0)
	}
	asleep.Store(0)
}

func (j *Job) wake() {
	asleep := word(&j.state.asleep)
	asleep.Store(0)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(asleep)), futexWake, 1)
}

func word(shared *u32) *atomic.Uint32     { return (*atomic.Uint32)(unsafe.Pointer(shared)) }
func longWord(shared *u64) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(shared)) }

// sharedMemory is a file that the job maps too. Its size is sealed, so that no access can fault.
type sharedMemory struct {
	file  *os.File
	bytes mapping
}

// mapping may outlive its file, and so have another owner.
type mapping []byte

func (m mapping) unmap() { _ = unix.Munmap(m) } // fails only if it was never mapped

func newSharedMemory(name string, size int) (*sharedMemory, error) {
	file, err := memoryFile(name)
	if err != nil {
		return nil, err
	}
	bytes, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	memory := &sharedMemory{file, bytes}
	if err = errors.Join(err, file.Truncate(int64(size)), seal(file, 0)); err != nil {
		memory.close()
		return nil, fmt.Errorf("share %d bytes with the agent: %w", size, err)
	}
	return memory, nil
}

func (m *sharedMemory) close() {
	m.bytes.unmap()
	m.file.Close()
}

func memoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("make a file in memory for the agent: %w", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func seal(file *os.File, more int) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL|more)
	return err
}
