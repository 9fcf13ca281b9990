package agent

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/peer"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	// requestPatience is how long a connection may be silent. The job may be stopped meanwhile.
	requestPatience = time.Minute
	acceptRetry     = 10 * time.Millisecond
	// maxAttended bounds the descriptors that a burst of new processes takes from us. The others wait their turn.
	maxAttended = 16
)

// Rendezvous is where a job's processes ask. Anyone can see the address, but only those who can
// read the library know the secret.
type Rendezvous struct {
	Address string
	Secret  [len(cRequest{}.secret)]byte
}

// request is one question of a process, which waits for the answer.
type request struct {
	cRequest
	pid    int
	socket *net.UnixConn
}

func (r *request) text() string { return unix.ByteSliceToString(bytesOf(&r.cRequest.text)) }

// answer lets the process go on. It may have been killed meanwhile.
func (r *request) answer(answer cAnswer, files ...*os.File) {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, _ = r.socket.WriteMsgUnix(bytesOf(&answer), rights, nil)
}

// Server answers the processes of one job.
type Server struct {
	listener *net.UnixListener
	// answering is held for reading by each handler, and for writing to set closed.
	answering sync.RWMutex
	closed    bool
}

// ServeHolds lets each process of a job that only holds go on once admit has returned.
func ServeHolds(rendezvous Rendezvous, admit func(source.Hold)) (*Server, error) {
	return serve(rendezvous, func(r *request) {
		if r.kind == requestHold || r.kind == requestHoldBeforeBypass {
			admit(source.Hold{PID: r.pid, ReturnAddress: uint64(r.return_site), Bypasses: r.kind == requestHoldBeforeBypass})
			r.answer(cAnswer{})
		}
	})
}

func serve(rendezvous Rendezvous, handle func(*request)) (*Server, error) {
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: "@" + rendezvous.Address})
	if err != nil {
		return nil, fmt.Errorf("listen for the agent: %w", err)
	}
	s := &Server{listener: listener}
	go s.accept(rendezvous.Secret[:], handle)
	return s, nil
}

func (s *Server) accept(secret []byte, handle func(*request)) {
	turns := make(chan struct{}, maxAttended)
	for {
		socket, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors
			time.Sleep(acceptRetry)
			continue
		}
		who, err := peer.Of(socket)
		switch {
		case err != nil:
			socket.Close()
		case int(who.Uid) != os.Geteuid(): // it may be a stranger, who must not keep the job waiting
			go s.attend(socket, who, secret, handle)
		default:
			turns <- struct{}{}
			go func() {
				s.attend(socket, who, secret, handle)
				<-turns
			}()
		}
	}
}

func (s *Server) attend(socket *net.UnixConn, who *unix.Ucred, secret []byte, handle func(*request)) {
	defer socket.Close()
	if socket.SetReadDeadline(time.Now().Add(requestPatience)) != nil {
		return
	}
	r := &request{pid: int(who.Pid), socket: socket}
	if _, err := socket.Read(bytesOf(&r.cRequest)); err != nil || subtle.ConstantTimeCompare(bytesOf(&r.secret), secret) != 1 {
		return
	}
	s.answering.RLock()
	defer s.answering.RUnlock()
	if !s.closed {
		handle(r)
	}
}

// Close returns once no request is being handled. A process that asks later just goes on.
func (s *Server) Close() {
	s.listener.Close()
	s.answering.Lock()
	defer s.answering.Unlock()
	s.closed = true
}
