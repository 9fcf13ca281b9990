package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/procs"
	"github.com/gpumemtop/gpumemtop/internal/recording"
	"github.com/gpumemtop/gpumemtop/internal/safetext"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

const maxOptionBytes = 4096

// tracerMain is the tracer's end of a remote.
func tracerMain(address string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("gpumemtop"), 0) // or ps would call it "exe"
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return 1
	}
	out := &sender{socket: socket}
	trace, err := startAsAsked(socket, out.send)
	if err != nil {
		fmt.Fprintln(socket, safetext.Line(err.Error()))
		return 1
	}
	out.open()
	_, _ = io.Copy(io.Discard, socket) // until the command ends, or the caller dies
	trace.Sync()
	out.close()
	trace.Close()
	return 0
}

func startAsAsked(socket *net.UnixConn, send func([]events.Event)) (*tracer.Tracer, error) {
	var options tracer.Options
	if err := json.NewDecoder(io.LimitReader(socket, maxOptionBytes)).Decode(&options); err != nil {
		return nil, err
	}
	caller, err := peerOf(socket)
	if err != nil {
		return nil, err
	}
	if uid := strconv.Itoa(int(caller.Uid)); int(caller.Uid) != os.Geteuid() && uid != os.Getenv("SUDO_UID") {
		return nil, errors.New("the tracer serves only the user who raised it")
	}
	if len(options.PIDs) == 1 && options.Launched {
		if command, err := procs.Describe(options.PIDs[0]); err == nil && command.PPID == int(caller.Pid) {
			return tracer.Start(options, send)
		}
	}
	return nil, errors.New("the tracer serves only a command that its caller started")
}

// sender writes events to the caller. It keeps the first ones until it is known that
// tracing works.
type sender struct {
	socket *net.UnixConn
	mutex  sync.Mutex
	early  []events.Event
	writer *recording.Writer
	closed bool
}

func (s *sender) open() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fmt.Fprintln(s.socket)
	var err error
	s.writer, err = recording.NewWriter(s.socket, recording.WriterOptions{Fast: true})
	s.closed = err != nil || s.writer.Write(s.early) != nil
	s.early = nil
}

func (s *sender) send(batch []events.Event) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.closed:
	case s.writer == nil:
		s.early = append(s.early, batch...)
	default:
		// A batch that ends with a tick is flushed, so the caller is never far behind.
		last := batch[len(batch)-1]
		s.closed = s.writer.Write(batch) != nil || last.Op == events.OpInfo && last.Detail == nil && s.writer.Flush() != nil
	}
}

func (s *sender) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.closed {
		s.writer.Close()
	}
	s.closed = true
	s.socket.Close()
}
