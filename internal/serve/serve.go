// Package serve keeps a trace running: it answers scrapes and viewers, and saves
// the recent past when an allocation fails.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/exporter-toolkit/web"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/garbage"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
)

const maxHistoryBytes = 64 << 20

// Options say where a server listens, and what it keeps.
type Options struct {
	Listen    string
	WebConfig string // exporter-toolkit's file for TLS and authentication, or ""
	Socket    string
	Users     bool // also listen for every user, beside Socket
	History   time.Duration
	DumpDir   string
	DumpLimit uint64 // in bytes, of all dumps together; 0 for no dumps
	Log       *slog.Logger
}

// Tracer is the source of a server's events.
type Tracer interface {
	Sync()
	Close() error
}

// Server is one running `gpumemtop serve`.
type Server struct {
	options Options
	books   *monitor.Monitor
	hub     *fanout.Hub
	totals  *totalsTeller // leads to the hub
	scrapes net.Listener
	viewers []*remote.Listener
	dumper  *dumper // nil without dumps

	started                              time.Time
	lastBatch                            atomic.Int64 // since started
	outOfMemory, tooLarge, otherFailures atomic.Uint64
}

// New takes the address, the socket and the folder, so that a mistake shows before
// any probe is placed. The server must be closed.
func New(options Options) (*Server, error) {
	s := newUnopened(options)
	if err := s.open(); err != nil {
		s.Close()
		if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			err = fmt.Errorf("%w: serve needs root, so use sudo", err)
		}
		return nil, err
	}
	return s, nil
}

func newUnopened(options Options) *Server {
	s := &Server{options: options, books: monitor.New(), started: time.Now()}
	s.hub = fanout.New(s.books)
	s.totals = &totalsTeller{books: s.books, sink: s.hub.Apply, regularly: options.Users}
	return s
}

func (s *Server) open() (err error) {
	if err := web.Validate(s.options.WebConfig); err != nil {
		return fmt.Errorf("--web.config.file: %w", err)
	}
	if err := s.listen(remote.Listen, s.options.Socket); err != nil {
		return err
	}
	if s.options.Users {
		if err := s.listen(remote.ListenForUsers, remote.UsersSocket(s.options.Socket)); err != nil {
			return fmt.Errorf("--users: %w", err)
		}
	}
	if s.scrapes, err = net.Listen("tcp", s.options.Listen); err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	if s.options.DumpLimit == 0 {
		return nil
	}
	dir, err := openDumpDir(s.options.DumpDir, int64(s.options.DumpLimit))
	if err != nil {
		return fmt.Errorf("--dump-dir: %w (--dump-limit 0 does without dumps)", err)
	}
	past := startHistory(s.hub, s.options.History, int(min(maxHistoryBytes, s.options.DumpLimit)))
	s.dumper = newDumper(past, dir, s.books, s.options.Log)
	return nil
}

func (s *Server) listen(open func(string) (*remote.Listener, error), path string) error {
	listener, err := open(path)
	if err == nil {
		s.viewers = append(s.viewers, listener)
	}
	return err
}

// Apply is the tracer's stream.Sink.
func (s *Server) Apply(batch []events.Event) {
	s.totals.apply(batch)
	s.lastBatch.Store(int64(time.Since(s.started)))
	for i := range batch {
		e := &batch[i]
		if e.Op == events.OpFail {
			s.countFailure(e)
		}
		if s.dumper != nil && (e.Detail != nil || e.Op == events.OpExit) {
			s.dumper.observe(e)
		}
	}
}

func (s *Server) countFailure(e *events.Event) {
	switch cause, _ := e.Detail.(*events.Failure); {
	case cause != nil && cause.OutOfMemory:
		s.outOfMemory.Add(1)
	case cause != nil && cause.TooLarge:
		s.tooLarge.Add(1)
	default:
		s.otherFailures.Add(1)
	}
}

func (s *Server) status() metrics.Status {
	status := metrics.Status{OutOfMemory: s.outOfMemory.Load(), TooLarge: s.tooLarge.Load(), OtherFailures: s.otherFailures.Load()}
	for _, listener := range s.viewers {
		connected, dropped := listener.Viewers()
		status.Viewers, status.DroppedViewers = status.Viewers+connected, status.DroppedViewers+dropped
	}
	if s.dumper != nil {
		status.Dumps, status.FailedDumps = s.dumper.saved.Load(), s.dumper.failed.Load()
		status.HistoryBytes = uint64(s.dumper.history.bytes.Load())
	}
	return status
}

// Run serves until the context ends, and then closes the tracer.
func (s *Server) Run(ctx context.Context, tracer Tracer) error {
	garbage.Bound()
	source := &sharedTracer{tracer: tracer}
	service := remote.Service{Hub: s.hub, Books: s.books, Sync: source.sync}
	dumping, stopDumping := context.WithCancel(context.Background())
	var dumper sync.WaitGroup
	if s.dumper != nil {
		service.Dumps = s.dumper.dir
		dumper.Go(func() { s.dumper.run(dumping, source.sync) })
	}
	for _, listener := range s.viewers {
		listener.Serve(service)
	}
	httpServer, broken := s.newHTTPServer(), make(chan error, 1)
	go func() { broken <- serveHTTP(httpServer, s.scrapes, s.options.WebConfig, s.options.Log) }()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // does nothing outside systemd

	var err error
	select {
	case <-ctx.Done():
	case err = <-broken:
	}
	err = errors.Join(err, httpServer.Close(), source.close())
	stopDumping()
	dumper.Wait()
	return err
}

// Close says goodbye to the viewers, and gives up what New took.
func (s *Server) Close() {
	s.hub.Close()
	for _, listener := range s.viewers {
		listener.Close()
	}
	if s.scrapes != nil {
		s.scrapes.Close()
	}
	if s.dumper != nil {
		s.dumper.dir.root.Close()
	}
}

// sharedTracer lets many goroutines sync, one at a time, until it is closed.
type sharedTracer struct {
	mu     sync.Mutex
	tracer Tracer
	closed bool
}

func (t *sharedTracer) sync() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.tracer.Sync()
	}
}

func (t *sharedTracer) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.tracer.Close()
}
