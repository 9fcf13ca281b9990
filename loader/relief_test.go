package loader

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// staller holds the drainer up for as long as its lock is held.
type staller struct {
	source.Discard
	sync.Mutex
	inOrder, lost uint64
}

func (s *staller) Drained() bool {
	s.Lock()
	defer s.Unlock()
	return false
}

func (s *staller) Call(call *source.Call) {
	if call.Values[0] == s.inOrder {
		s.inOrder++
	}
}

func (s *staller) Gap(_ source.Process, gap events.Gap, _ bool) {
	if gap.Kind == events.GapLostEvents {
		s.lost += gap.Count
	}
}

func TestNoCallIsLostWhileTheDrainerStandsStill(t *testing.T) {
	testrig.NeedRoot(t)
	// A burst fills under half of the ring, and all of them fill it over ten times.
	const ringBytes, bursts, burst = 64 << 10, 30, 500
	dir := t.TempDir()
	runtime := testrig.Compile(t, filepath.Join(dir, "runtime.so"), "-shared", "-fPIC", "-DRUNTIME", "testdata/bursts.c")
	program := testrig.Start(t, exec.Command(testrig.Compile(t, filepath.Join(dir, "bursts"), "testdata/bursts.c", runtime)))
	program.Await(t, "made 0\n")
	hook := apis.Hook{Symbol: "numbered_call", When: apis.AtEntry, Values: []apis.Value{apis.Arg(1)}}
	table := apis.NewTable(&apis.API{Signature: []string{hook.Symbol}, Hooks: []apis.Hook{hook}})
	handler := new(staller)
	s, err := open(source.Config{
		Table: table, PIDs: []int{program.PID}, BufferBytes: ringBytes,
		Connect: func(capture.Link) (source.Handler, error) { return handler, nil },
	}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	page, err := unix.Mmap(s.kernel.Ring.FD(), 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(page) }()
	freed := (*atomic.Uint64)(unsafe.Pointer(&page[0]))

	func() {
		handler.Lock()
		defer handler.Unlock()
		for made := burst; made <= bursts*burst; made += burst {
			fmt.Fprintln(program.Stdin, burst)
			program.Await(t, fmt.Sprintf("made %d\n", made))
			testrig.Eventually(t, "room in the ring", func() bool { return s.drainer.ring.Written()-freed.Load() <= ringBytes*5/16 })
		}
	}()
	if s.Sync(); handler.inOrder != bursts*burst || handler.lost != 0 {
		t.Errorf("%d calls came in order and %d were lost, of %d", handler.inOrder, handler.lost, bursts*burst)
	}
}
