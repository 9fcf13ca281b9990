package remote

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

type server struct {
	*fanout.Hub
	books    *monitor.Monitor
	listener *Listener
	socket   string
	// unsynced stands for what is still in the kernel's ring.
	unsynced chan events.Event
}

func startServer(t *testing.T) *server {
	s := &server{books: monitor.New(), socket: filepath.Join(t.TempDir(), "s"), unsynced: make(chan events.Event, 1)}
	s.Hub = fanout.New(s.books)
	var err error
	s.listener, err = Listen(s.socket)
	must(t, err)
	s.listener.Serve(Service{Hub: s.Hub, Sync: func() {
		if len(s.unsynced) > 0 {
			s.send(<-s.unsynced)
		}
	}})
	t.Cleanup(s.stop)
	s.send(events.Event{Detail: &events.Start{}}, events.Event{Detail: &events.Type{ID: 1, Name: "cl_mem", API: "opencl"}})
	return s
}

func (s *server) send(batch ...events.Event) { s.Apply(batch) }

func (s *server) stop() {
	s.Close()
	s.listener.Close()
}

func (s *server) connect(t *testing.T, sink stream.Sink, pids ...int) *Client {
	t.Helper()
	client, err := Connect(s.socket, pids, sink)
	must(t, err)
	t.Cleanup(func() { client.conn.Close() })
	return client
}

func born(id events.ProcessID, identity events.Process) events.Event {
	return events.Event{Process: id, Detail: &identity}
}

func create(id events.ProcessID, size uint64) events.Event {
	return events.Event{Op: events.OpCreate, Process: id, Type: 1, Kind: events.KindDevice, Handle: rand.Uint64(), Size: size}
}

func held(books *monitor.Monitor) (sizes []uint64) {
	for _, process := range books.Snapshot(snapshot.Query{}).Processes {
		sizes = append(sizes, process.Memory.Outstanding)
	}
	return sizes
}

func TestViewerGetsThePastAndAllUpToItsSync(t *testing.T) {
	s, books := startServer(t), monitor.New()
	s.send(born(1, events.Process{PID: 10}), create(1, 1000))
	client := s.connect(t, books.Apply)
	for want := uint64(1000); want < 1100; want++ {
		if got := held(books); !slices.Equal(got, []uint64{want}) {
			t.Fatalf("held %v, want %d", got, want)
		}
		s.unsynced <- create(1, 1)
		client.Sync()
	}
	wantError(t, client.Deepen(10), "cannot change the server's probes")
	must(t, client.Close())
}

func TestSlowViewerIsDroppedAlone(t *testing.T) {
	s, resume := startServer(t), make(chan struct{})
	slow := s.connect(t, func(batch []events.Event) {
		if batch[0].Op == events.OpCreate {
			<-resume
		}
	})
	sent, seen := 0, -1
	quick := s.connect(t, func(batch []events.Event) { seen += len(batch) })
	for batch := make([]events.Event, 20000); s.listener.dropped.Load() == 0; sent += len(batch) {
		for i := range batch {
			batch[i] = create(0, 1)
		}
		s.send(batch...)
		quick.Sync()
	}
	must(t, quick.Close())
	if seen != sent {
		t.Errorf("the quick viewer saw %d events of %d", seen, sent)
	}
	close(resume)
	<-slow.Done()
	wantError(t, slow.Close(), "fell too far behind")
}

func TestViewerHearsThatTheServerStopped(t *testing.T) {
	s, books := startServer(t), monitor.New()
	client := s.connect(t, books.Apply)
	s.send(born(1, events.Process{PID: 10}), create(1, 7))
	s.stop()
	<-client.Done()
	wantError(t, client.Close(), "the server has stopped")
	if got := held(books); !slices.Equal(got, []uint64{7}) {
		t.Errorf("held %v", got)
	}
	_, err := Connect(s.socket, nil, books.Apply)
	wantError(t, err, "no server is running")
}

func TestViewersAreLimited(t *testing.T) {
	s, ignore := startServer(t), func([]events.Event) {}
	for range maxViewers - 1 {
		s.connect(t, ignore)
	}
	last := s.connect(t, ignore)
	_, err := Connect(s.socket, nil, ignore)
	wantError(t, err, "already has 16 viewers")
	must(t, last.Close())
	testrig.Eventually(t, "a free place", func() bool { return s.listener.viewers.Load() < maxViewers })
	s.connect(t, ignore)
}

func TestChosenProcessAndItsDescendants(t *testing.T) {
	const noSuchPID = 1 << 23
	chosen := exec.Command("sleep", "600")
	must(t, chosen.Start())
	defer func() { _ = chosen.Process.Kill() }()
	info, err := procs.Describe(chosen.Process.Pid)
	must(t, err)

	s, books := startServer(t), monitor.New()
	s.send(
		born(1, events.Process{PID: info.PID, Started: info.Started.Add(-time.Hour)}),
		create(1, 1),
		events.Event{Op: events.OpExit, Process: 1},
		born(2, info.Process),
		create(2, 20),
		born(3, events.Process{PID: noSuchPID + 3, Started: info.Started}),
		create(3, 300),
	)
	_, err = Connect(s.socket, []int{noSuchPID}, books.Apply)
	wantError(t, err, "no such process")
	client := s.connect(t, books.Apply, info.PID)
	s.send(create(2, 2), create(3, 3),
		born(4, events.Process{PID: noSuchPID + 4, PPID: info.PID, Started: info.Started}), create(4, 4000),
		born(5, events.Process{PID: noSuchPID + 5, PPID: noSuchPID + 4}), create(5, 50000),
		born(6, events.Process{PID: noSuchPID + 6, PPID: noSuchPID + 3}), create(6, 600000))
	client.Sync()
	if got, total := held(
		books,
	), books.Snapshot(
		snapshot.Query{},
	).Memory.Outstanding; !slices.Equal(got, []uint64{22, 4000, 50000}) ||
		total != 54022 {
		t.Errorf("held %v, %d in all", got, total)
	}

	must(t, chosen.Process.Kill())
	_ = chosen.Wait()
	s.send(events.Event{Op: events.OpExit, Process: 2}, events.Event{Op: events.OpExit, Process: 4}, events.Event{})
	client.Sync()
	select {
	case <-client.Done():
		t.Error("done while a grandchild lives")
	default:
	}
	s.send(events.Event{Op: events.OpExit, Process: 5}, events.Event{})
	<-client.Done()
	must(t, client.Close())
}

func TestEachUserHasFewViewers(t *testing.T) {
	s, ignore := startServer(t), func([]events.Event) {}
	open, err := ListenForUsers(UsersSocket(s.socket))
	must(t, err)
	open.Serve(Service{Hub: s.Hub, Books: s.books, Sync: func() {}})
	defer open.Close()
	for range maxViewersOfUser {
		client, err := Connect(UsersSocket(s.socket), nil, ignore)
		must(t, err)
		defer client.Close()
	}
	_, err = Connect(UsersSocket(s.socket), nil, ignore)
	wantError(t, err, "the limit for one user")
	if s.connect(t, ignore).OwnOnly() {
		t.Error("root's socket passes for the users'")
	}
}

func TestAUsersCostDelaysOnlyThatUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newUsers()
		greedy, _ := all.join(1)
		modest, _ := all.join(2)
		began, worked := time.Now(), time.Duration(0)
		for range 100 {
			all.inTurn(t.Context(), greedy, func() { time.Sleep(time.Second); worked += time.Second })
		}
		if share := float64(worked) / float64(time.Since(began)); share > 0.11 {
			t.Errorf("one user took %.0f%% of the time", 100*share)
		}
		began = time.Now()
		if all.inTurn(t.Context(), modest, func() {}); time.Since(began) > 0 {
			t.Errorf("another waited %v", time.Since(began))
		}
		all.leave(greedy)
		if again, _ := all.join(1); again != greedy {
			t.Error("hanging up cleared the debt")
		}
	})
}

func TestListen(t *testing.T) {
	s := startServer(t)
	if info, err := os.Stat(s.socket); err != nil || info.Mode().Perm() != 0o600 || !Reachable(s.socket) {
		t.Errorf("the socket is %v, %v", info, err)
	}
	_, err := Listen(s.socket)
	wantError(t, err, "already running")
	_, err = Listen("@abstract")
	wantError(t, err, "give the path of a file")

	path := filepath.Join(t.TempDir(), "s")
	must(t, os.WriteFile(path, nil, 0o600))
	_, err = Listen(path)
	wantError(t, err, "is not a socket")
	must(t, os.Remove(path))

	crashed, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	must(t, err)
	crashed.SetUnlinkOnClose(false)
	must(t, crashed.Close())
	listener, err := Listen(path)
	must(t, err)
	listener.Close()
}

func FuzzDataReader(f *testing.F) {
	f.Add([]byte("d\x02\x00\x00\x00his\x00\x00\x00\x00g\x03\x00\x00\x00bye"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		data, err := io.ReadAll(&dataReader{in: bytes.NewReader(wire), onSynced: func() {}})
		if err == nil && !bytes.Contains(wire, []byte{frameEnd}) || len(data) > len(wire) {
			t.Errorf("%d bytes gave %d, and %v: an end must have a reason", len(wire), len(data), err)
		}
	})
}
