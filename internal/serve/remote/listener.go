package remote

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

const (
	maxViewers = 16 // on root's socket
	// On the users' socket, the limits are apart from root's.
	maxViewersOfUser  = 4
	maxViewersOfUsers = 128

	refusalPatience = 100 * time.Millisecond
	closingGrace    = time.Second
)

// Service is what a listener offers.
type Service struct {
	Hub   *fanout.Hub
	Books selection.Excerpter // those that the hub keeps
	// Sync returns once the hub has every call so far.
	Sync  func()
	Dumps Dumps // nil if none are kept
}

// Listener serves a trace on a Unix socket.
type Listener struct {
	socket  *net.UnixListener
	users   *users // nil on root's socket
	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	viewers atomic.Int64
	dropped atomic.Uint64
}

// Listen makes a socket that shows everything, and that only root and our own user can use.
func Listen(path string) (*Listener, error) { return listen(path, 0o600, nil) }

// ListenForUsers makes a socket on which anyone gets their own processes in full.
func ListenForUsers(path string) (*Listener, error) { return listen(path, 0o666, newUsers()) }

func listen(path string, mode fs.FileMode, users *users) (*Listener, error) {
	socket, err := bind(path, mode)
	if err != nil {
		return nil, err
	}
	l := &Listener{socket: socket, users: users}
	l.closing, l.close = context.WithCancel(context.Background())
	return l, nil
}

// Serve starts to accept viewers.
func (l *Listener) Serve(service Service) {
	l.running.Go(func() {
		for l.closing.Err() == nil {
			conn, err := l.socket.AcceptUnix()
			if err != nil {
				sleep(l.closing, 100*time.Millisecond) // out of descriptors, most likely
				continue
			}
			v := &viewer{conn: conn, listener: l, service: service}
			if err := l.admit(v); err != nil {
				_ = conn.SetDeadline(time.Now().Add(refusalPatience))
				v.sayGoodbye(err)
				continue
			}
			l.running.Go(func() {
				defer l.dismiss(v)
				defer context.AfterFunc(l.closing, func() { time.AfterFunc(closingGrace, func() { conn.Close() }) })()
				v.sayGoodbye(v.attend())
			})
		}
	})
}

// admit counts a connection from its start, so that silent ones are bounded too.
func (l *Listener) admit(v *viewer) error {
	limit := maxViewers
	if l.users != nil {
		limit = maxViewersOfUsers
	} else if err := peer.Check(v.conn); err != nil {
		return err
	}
	if l.viewers.Load() >= int64(limit) {
		return fmt.Errorf("the server already has %d viewers, which is its limit", limit)
	}
	if l.users != nil {
		who, err := peer.Of(v.conn)
		if err != nil {
			return err
		}
		if v.user, err = l.users.join(who.Uid); err != nil {
			return err
		}
	}
	l.viewers.Add(1)
	return nil
}

func (l *Listener) dismiss(v *viewer) {
	if v.user != nil {
		l.users.leave(v.user)
	}
	l.viewers.Add(-1)
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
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
