package remote

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// silenceTimeout is far above the interval of the server's ticks.
const silenceTimeout = 30 * time.Second

// Client follows a server's stream, and stands in for a tracer.
type Client struct {
	conn   *net.UnixConn
	chosen *chosenView // nil for all processes
	synced chan struct{}
	ended  chan struct{}
	err    error // why the stream ended; valid once ended is closed

	done       chan struct{}
	finish     func()
	syncing    sync.Mutex
	closeOnce  sync.Once
	closeError error
}

// Reachable reports whether a server answers us, on that socket or on the users' beside it.
func Reachable(socket string) bool {
	conn, err := dial(socket)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Connect returns once the sink has the server's state; events follow. With PIDs,
// it gets only those processes and their descendants.
func Connect(socket string, pids []int, sink stream.Sink) (*Client, error) {
	conn, err := request(socket, viewRequest)
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, synced: make(chan struct{}, 1), ended: make(chan struct{}), done: make(chan struct{})}
	c.finish = sync.OnceFunc(func() { close(c.done) })
	reader, state, err := c.readState()
	if err == nil && len(pids) > 0 {
		c.chosen, state, err = newChosenView(pids, state)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	sink(state)
	go c.follow(reader, sink)
	return c, nil
}

// OwnOnly reports whether the server shows only our user's processes in full.
func (c *Client) OwnOnly() bool {
	socket := c.conn.RemoteAddr().String()
	return socket == UsersSocket(socket)
}

func request(socket, what string) (*net.UnixConn, error) {
	conn, err := dial(socket)
	if err == nil {
		// If this fails, the server has hung up, and reading tells why.
		_, _ = io.WriteString(conn, greeting+what+"\n")
	}
	return conn, err
}

// dial turns to the users' socket if root's is closed to us.
func dial(socket string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if errors.Is(err, fs.ErrPermission) {
		if conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: UsersSocket(socket), Net: "unix"}); err != nil {
			return nil, fmt.Errorf("permission denied: %s is for root alone, so use sudo, or ask for `serve --users`", socket)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED):
		return nil, fmt.Errorf("no server is running on %s: start `sudo gpumemtop serve`", socket)
	case err != nil:
		return nil, err
	}
	if err := peer.Check(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *Client) readState() (*recording.Reader, []events.Event, error) {
	reader, err := recording.NewReader(&dataReader{in: patientReader{c.conn}, onSynced: c.noteSynced})
	if err != nil {
		return nil, nil, err
	}
	batch, err := reader.Next()
	if err != nil {
		return nil, nil, err
	}
	if _, isState := batch[0].Detail.(*events.Checkpoint); !isState {
		return nil, nil, errors.New("the server did not start with its state")
	}
	return reader, batch, nil
}

func (c *Client) noteSynced() {
	select {
	case c.synced <- struct{}{}:
	default:
	}
}

func (c *Client) follow(reader *recording.Reader, sink stream.Sink) {
	defer c.finish()
	defer close(c.ended)
	for {
		var batch []events.Event
		if batch, c.err = reader.Next(); c.err != nil {
			return
		}
		if c.chosen == nil {
			sink(batch)
			continue
		}
		if batch, c.err = c.chosen.Apply(batch); c.err != nil {
			return
		}
		if len(batch) > 0 {
			sink(batch)
		}
		if c.chosen.endsWith(batch) {
			c.finish()
		}
	}
}

// Sync returns once every call so far has reached the sink, or the stream has ended.
func (c *Client) Sync() {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	_, _ = c.conn.Write([]byte{syncRequest}) // if this fails, the stream is about to end
	select {
	case <-c.synced:
	case <-c.ended:
	}
}

// Deepen always fails.
func (c *Client) Deepen(int) error {
	return errors.New("a viewer cannot change the server's probes: use `gpumemtop -p PID`, or restart the server with --deep")
}

// Done is closed when the chosen processes have all exited, or the stream has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close syncs and hangs up. If the stream ended before that, it says why.
func (c *Client) Close() error {
	c.closeOnce.Do(func() {
		c.Sync()
		c.conn.Close()
		if <-c.ended; !errors.Is(c.err, net.ErrClosed) {
			c.closeError = c.err
		}
	})
	return c.closeError
}

// patientReader gives up on a server that has fallen silent.
type patientReader struct{ conn net.Conn }

func (r patientReader) Read(data []byte) (n int, err error) {
	// The second try is for when it was we who were stopped, as by Ctrl-Z.
	for _, patience := range []time.Duration{silenceTimeout, time.Second} {
		_ = r.conn.SetReadDeadline(time.Now().Add(patience))
		if n, err = r.conn.Read(data); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, fmt.Errorf("the server has been silent for %v: see whether it is stopped", silenceTimeout)
}
