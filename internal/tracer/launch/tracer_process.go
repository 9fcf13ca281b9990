package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source/agent"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

const maxRequestBytes = 4096

// tracerMain is the tracer's end of a tracerClient.
func tracerMain(address string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("gpumemtop"), 0) // or ps would call it "exe"
	// Whoever stops the whole job signals us too. We leave when the caller does, who wants a report.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	yieldMemory()
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return 1
	}
	var out sender
	gated, openGate := stream.Withhold(out.send)
	trace, holds, err := startAsAsked(socket, gated)
	if err != nil {
		fmt.Fprintln(socket, safetext.Line(err.Error()))
		return 1
	}
	defer trace.Close()
	defer holds.Close()
	defer socket.Close() // first: the caller need not wait for the probes to go
	fmt.Fprintln(socket)
	if out.writer, err = recording.NewWriter(socket, recording.WriterOptions{Fast: true}); err != nil {
		return 1
	}
	openGate()
	lastWord, _ := io.ReadAll(io.LimitReader(socket, maxRequestBytes)) // until the command ends, or the caller dies
	awaitStragglers(trace)
	if bytes.HasSuffix(lastWord, []byte(someUnheard)) {
		trace.Distrust()
	}
	trace.Sync()
	out.close()
	return 0
}

func startAsAsked(socket *net.UnixConn, send stream.Sink) (*tracer.Tracer, *agent.Server, error) {
	var request tracerRequest
	if err := json.NewDecoder(io.LimitReader(socket, maxRequestBytes)).Decode(&request); err != nil {
		return nil, nil, err
	}
	caller, err := peer.Of(socket)
	if err == nil {
		err = checkRequest(request.Options, caller)
	}
	if err != nil {
		return nil, nil, err
	}
	trace, err := tracer.Start(request.Options, send)
	if err != nil {
		return nil, nil, err
	}
	holds, err := agent.ServeHolds(request.Holds, trace.Admit)
	if err != nil {
		return nil, nil, errors.Join(err, trace.Close())
	}
	return trace, holds, nil
}

func checkRequest(options tracer.Options, caller *unix.Ucred) error {
	if uid := strconv.Itoa(int(caller.Uid)); int(caller.Uid) != os.Geteuid() && uid != os.Getenv("SUDO_UID") {
		return errors.New("the tracer serves only the user who raised it")
	}
	if len(options.PIDs) == 1 && options.Launched {
		if command, err := procs.Describe(options.PIDs[0]); err == nil && command.PPID == int(caller.Pid) {
			return nil
		}
	}
	return errors.New("the tracer serves only a command that its caller started")
}

// sender writes events to the caller. The writer's first error is final, and the
// caller learns of it from a stream that is cut short.
type sender struct {
	mutex  sync.Mutex
	writer *recording.Writer // nil once it is closed
}

func (s *sender) send(batch []events.Event) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.writer == nil {
		return
	}
	_ = s.writer.Write(batch)
	// At each tick, so that the caller is never far behind.
	if last := batch[len(batch)-1]; last.Op == events.OpInfo && last.Detail == nil {
		_ = s.writer.Flush()
	}
}

func (s *sender) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.writer.Close()
	s.writer = nil
}
