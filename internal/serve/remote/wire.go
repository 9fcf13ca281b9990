// Package remote carries a trace from `gpumemtop serve` to its viewers.
//
// A viewer sends the greeting and a line with its request, then a byte for each sync that it
// wants. The server sends frames: a kind, a 32-bit length and a payload. The payloads of its
// data frames together are the answer: for a view, a recording that starts with a checkpoint.
package remote

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// DefaultSocket is where the server listens unless told otherwise.
const DefaultSocket = "/run/gpumemtop/serve.sock"

// UsersSocket returns the path of the socket for all users, which lies beside root's.
func UsersSocket(socket string) string { return filepath.Join(filepath.Dir(socket), "users.sock") }

const (
	greeting        = "gpumemtop viewer 2\n"
	viewRequest     = "view"
	listRequest     = "dumps"
	dumpRequest     = "dump " // and its name
	maxRequestBytes = 256
	syncRequest     = 's'

	frameData    = 'd'
	frameSynced  = 's' // all that came before the oldest open request has been sent
	frameEnd     = 'e' // the answer is whole
	frameGoodbye = 'g' // its payload says why

	frameHeaderBytes = 5
	maxGoodbyeBytes  = 1024
)

func writeFrame(out io.Writer, kind byte, payload []byte) error {
	frame := net.Buffers{binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload)))}
	if len(payload) > 0 {
		frame = append(frame, payload)
	}
	_, err := frame.WriteTo(out)
	return err
}

// dataWriter puts each write in a frame.
type dataWriter struct{ out io.Writer }

func (w dataWriter) Write(data []byte) (int, error) {
	if err := writeFrame(w.out, frameData, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

var errHungUp = errors.New("the connection to the server ended: it has died, or dropped this viewer for not reading")

// dataReader undoes dataWriter. It never reads ahead, so it meets a sync frame only
// when its caller has used up the data before it.
type dataReader struct {
	in       io.Reader
	left     int // of the current data frame
	onSynced func()
}

func (r *dataReader) Read(data []byte) (int, error) {
	for r.left == 0 {
		if err := r.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := r.in.Read(data[:min(len(data), r.left)])
	r.left -= n
	return n, explainEnd(err)
}

func (r *dataReader) nextFrame() error {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return explainEnd(err)
	}
	length := int(binary.LittleEndian.Uint32(header[1:]))
	switch {
	case header[0] == frameData:
		r.left = length
	case header[0] == frameSynced && length == 0:
		r.onSynced()
	case header[0] == frameEnd && length == 0:
		return io.EOF
	case header[0] == frameGoodbye && length <= maxGoodbyeBytes:
		reason := make([]byte, length)
		if _, err := io.ReadFull(r.in, reason); err != nil {
			return explainEnd(err)
		}
		return errors.New(string(reason))
	default:
		return errors.New("what answers on the socket is not this release's `gpumemtop serve`")
	}
	return nil
}

func explainEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) {
		return errHungUp
	}
	return err
}
