package launch

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/source/agent"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

const (
	connectPatience = 30 * time.Second
	// someUnheard is the caller's last word if a process could not ask to be held.
	someUnheard = "unheard"
)

// tracerRequest says what to trace, and where the command's processes ask to be held.
type tracerRequest struct {
	Options tracer.Options
	Holds   agent.Rendezvous
}

// tracerClient is the caller's end of the tracer. It sends a request as JSON. The
// tracer answers with a line that is empty or says why it cannot trace, and then with a
// recording, which it ends when the caller has closed its sending side.
type tracerClient struct {
	socket *net.UnixConn
	ended  chan error
}

func startTracer(request tracerRequest, sink stream.Sink) (*tracerClient, error) {
	address := &net.UnixAddr{Net: "unix", Name: "@gpumemtop-" + rand.Text()}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, fmt.Errorf("listen for the tracer: %w", err)
	}
	defer listener.Close()
	if err := spawnTracer(address.Name); err != nil {
		return nil, err
	}
	socket, err := acceptTracer(listener)
	if err != nil {
		return nil, fmt.Errorf("the tracer did not start: %w", err)
	}
	in := bufio.NewReaderSize(socket, 64<<10)
	sendErr := json.NewEncoder(socket).Encode(request)
	refusal, err := in.ReadString('\n')
	switch {
	case err != nil:
		err = fmt.Errorf("the tracer ended as it was starting: %w", errors.Join(sendErr, err))
	case refusal != "\n":
		err = errors.New(refusal[:len(refusal)-1])
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	r := &tracerClient{socket: socket, ended: make(chan error, 1)}
	go func() {
		err := receive(in, sink)
		socket.Close() // after a failure, this is what lets the command go on unheld
		r.ended <- err
	}()
	return r, nil
}

func spawnTracer(address string) error {
	if preflight.Privileges() == nil || os.Geteuid() == 0 {
		return detach(address)
	}
	sudo, err := exec.LookPath("sudo")
	if err != nil {
		return errors.New("the probes need root, and sudo is not installed: use --source agent, or run it as root with --user")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// It asks for a password on the terminal, and leaves the command's stdin alone.
	raise := exec.Command(sudo, "--prompt=[gpumemtop] the probes need root; password for %p: ", "--", program, raiseRole, address)
	raise.Stderr = os.Stderr
	if err := raise.Run(); err != nil {
		return fmt.Errorf("the probes need root, and sudo did not grant it (%w): use --source agent, which needs none", err)
	}
	return nil
}

// detach starts the tracer in a session of its own, where no key reaches it.
func detach(address string) error {
	cmd := exec.Command(self, tracerRole, address)
	cmd.Args[0], cmd.Dir, cmd.SysProcAttr = "gpumemtop", "/", &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the tracer: %w", err)
	}
	go func() { _ = cmd.Wait() }() // its news comes through the socket
	return nil
}

// raiseMain runs under sudo. It leaves at once, so that sudo does not stay between
// the terminal and the command.
func raiseMain(address string) int {
	if err := detach(address); err != nil {
		fmt.Fprintln(os.Stderr, "gpumemtop:", err)
		return 1
	}
	return 0
}

// acceptTracer turns away other users, who can see the socket's name.
func acceptTracer(listener *net.UnixListener) (*net.UnixConn, error) {
	if err := listener.SetDeadline(time.Now().Add(connectPatience)); err != nil {
		return nil, err
	}
	for {
		socket, err := listener.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peer.Check(socket) == nil {
			return socket, nil
		}
		socket.Close()
	}
}

var errTracerLost = errors.New("the tracer ended before the command did, so there are no figures to trust")

func receive(in io.Reader, sink stream.Sink) error {
	reader, err := recording.NewReader(in)
	for err == nil {
		batch, nextErr := reader.Next()
		if err = nextErr; err == nil {
			sink(batch)
		}
	}
	switch {
	case reader == nil || !errors.Is(err, io.EOF):
		return fmt.Errorf("%w: %w", errTracerLost, err)
	case reader.CutShort():
		return errTracerLost
	}
	return nil
}

// finish returns once the sink has had all events.
func (r *tracerClient) finish(unheard bool) error {
	// A tracer that is gone is reported below.
	if unheard {
		_, _ = io.WriteString(r.socket, someUnheard)
	}
	_ = r.socket.CloseWrite()
	return <-r.ended
}
