package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

const (
	maxViewers      = 16
	maxSocketPath   = 107
	greetingTimeout = 10 * time.Second
	// A dropped viewer has this long to wake up and read why; at our own end, less.
	droppedGrace = time.Minute
	closingGrace = time.Second
)

// Listener serves a hub's stream on a Unix socket.
type Listener struct {
	socket  *net.UnixListener
	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	viewers atomic.Int64
	dropped atomic.Uint64
}

// Listen makes a socket that only its owner can use, in place of a stale one.
func Listen(path string) (*Listener, error) {
	if path == "" || path[0] == '@' || len(path) > maxSocketPath {
		return nil, fmt.Errorf("socket %q: give the path of a file, of at most %d bytes", path, maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("make the socket's folder: %w", err)
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	// Linux gives the file the mode that the socket has before it is bound.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) })
		return errors.Join(controlErr, err)
	}}
	socket, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	l := &Listener{socket: socket.(*net.UnixListener)}
	l.closing, l.close = context.WithCancel(context.Background())
	return l, nil
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket: choose another path with --socket", path)
	}
	if err := knock(path); !errors.Is(err, unix.ECONNREFUSED) {
		return fmt.Errorf("a server is already running on %s: view it with `gpumemtop --connect`, or choose another path with --socket", path)
	}
	return os.Remove(path)
}

// Serve starts to accept viewers. sync must return once the hub has every call so far.
func (l *Listener) Serve(source *fanout.Hub, sync func()) {
	l.running.Go(func() {
		for l.closing.Err() == nil {
			conn, err := l.socket.AcceptUnix()
			if err != nil {
				l.pause() // out of descriptors, most likely
				continue
			}
			l.running.Go(func() { l.attend(conn, source, sync) })
		}
	})
}

func (l *Listener) pause() {
	select {
	case <-l.closing.Done():
	case <-time.After(100 * time.Millisecond):
	}
}

// Viewers returns how many are connected, and how many were dropped as too slow.
func (l *Listener) Viewers() (connected int, dropped uint64) {
	return int(l.viewers.Load()), l.dropped.Load()
}

// Close removes the socket. Close the hub first, so that viewers get the rest.
func (l *Listener) Close() {
	l.close()
	_ = l.socket.Close()
	l.running.Wait()
}

func (l *Listener) attend(conn *net.UnixConn, source *fanout.Hub, sync func()) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	defer context.AfterFunc(l.closing, func() { time.AfterFunc(closingGrace, func() { conn.Close() }) })()
	err := admit(conn)
	if err == nil {
		_ = conn.SetDeadline(time.Time{})
		err = l.stream(conn, source, sync)
	}
	_ = writeFrame(conn, frameGoodbye, []byte(err.Error()))
}

func admit(conn *net.UnixConn) error {
	if err := peer.Check(conn); err != nil {
		return err
	}
	heard := make([]byte, len(greeting))
	if _, err := io.ReadFull(conn, heard); err != nil || string(heard) != greeting {
		return errors.New("the server is of another release: restart it")
	}
	return nil
}

// stream returns why it ended, in words for the viewer.
func (l *Listener) stream(conn *net.UnixConn, source *fanout.Hub, sync func()) error {
	defer l.viewers.Add(-1)
	if l.viewers.Add(1) > maxViewers {
		return fmt.Errorf("the server already has %d viewers, which is its limit", maxViewers)
	}
	writer, err := recording.NewWriter(dataWriter{conn}, recording.WriterOptions{Fast: true})
	if err != nil {
		return err
	}
	feed := source.Subscribe(func() {
		l.dropped.Add(1)
		_ = conn.SetDeadline(time.Now().Add(droppedGrace))
	})
	defer feed.Cancel()
	l.running.Go(func() { answerRequests(conn, feed, sync) })
	for {
		delivery, err := feed.Next()
		if errors.Is(err, fanout.ErrTooSlow) {
			return errors.New("the server dropped this viewer, which fell too far behind the events: connect again")
		} else if err != nil {
			return errors.New("the server has stopped")
		}
		if err := send(conn, writer, delivery); err != nil {
			return err
		}
	}
}

func send(conn io.Writer, writer *recording.Writer, delivery fanout.Delivery) error {
	for _, batch := range delivery.Batches {
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	err := writer.Flush()
	for i := 0; i < delivery.Marks && err == nil; i++ {
		err = writeFrame(conn, frameSynced, nil)
	}
	return err
}

func answerRequests(conn io.Reader, feed *fanout.Feed, sync func()) {
	defer feed.Cancel()
	for request := make([]byte, 1); ; {
		if _, err := conn.Read(request); err != nil || request[0] != syncRequest {
			return
		}
		sync()
		feed.Mark()
	}
}
