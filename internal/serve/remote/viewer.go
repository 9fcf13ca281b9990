package remote

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

const (
	greetingTimeout = 10 * time.Second
	// droppedGrace is how long a dropped viewer has to wake up and read why. A user's viewer
	// that takes nothing for this long is dropped too.
	droppedGrace = time.Minute
)

// viewer is the server's side of one connection.
type viewer struct {
	conn     *net.UnixConn
	listener *Listener
	service  Service
	user     *user // nil for one who sees everything
}

// Write gives up on a user's viewer that does not read, since what waits for it takes memory.
func (v *viewer) Write(data []byte) (int, error) {
	if v.user != nil {
		_ = v.conn.SetWriteDeadline(time.Now().Add(droppedGrace))
	}
	return v.conn.Write(data)
}

func (v *viewer) data() io.Writer { return dataWriter{v} }

func (v *viewer) inTurn(work func()) {
	if v.user == nil {
		work()
	} else {
		v.listener.users.inTurn(v.listener.closing, v.user, work)
	}
}

// sayGoodbye ends the connection: with the reason or, if that is nil, with the end of the answer.
func (v *viewer) sayGoodbye(reason error) {
	if reason == nil {
		_ = writeFrame(v.conn, frameEnd, nil)
	} else {
		words := []byte(reason.Error())
		_ = writeFrame(v.conn, frameGoodbye, words[:min(len(words), maxGoodbyeBytes)])
	}
	v.conn.Close()
}

func (v *viewer) attend() error {
	_ = v.conn.SetDeadline(time.Now().Add(greetingTimeout))
	in := bufio.NewReaderSize(v.conn, maxRequestBytes)
	if heard, _ := in.ReadSlice('\n'); string(heard) != greeting {
		return errors.New("the server is of another release: restart it")
	}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	_ = v.conn.SetDeadline(time.Time{})
	request := strings.TrimSuffix(string(line), "\n")
	if request == viewRequest {
		return v.stream(in)
	}
	v.inTurn(func() {}) // even a list has its price
	if request == listRequest {
		return v.sendDumpList()
	}
	if name, found := strings.CutPrefix(request, dumpRequest); found {
		return v.sendDump(name)
	}
	return fmt.Errorf("the server does not know the request %q", request)
}

// stream returns why it ended, in words for the viewer.
func (v *viewer) stream(requests io.ByteReader) (err error) {
	permitted := stream.Chain()
	if v.user != nil {
		permitted = selection.OfUser(v.user.uid).Apply
	}
	var feed *fanout.Feed
	var state []events.Event
	v.inTurn(func() {
		state, feed = v.service.Hub.Subscribe(func() {
			v.listener.dropped.Add(1)
			_ = v.conn.SetDeadline(time.Now().Add(droppedGrace))
		})
		state, err = permitted(state)
	})
	defer feed.Cancel()
	if err != nil {
		return err
	}
	writer, err := recording.NewWriter(v.data(), recording.WriterOptions{Fast: true})
	if err == nil {
		err = v.send(writer, stream.Chain(), fanout.Delivery{Batches: [][]events.Event{state}})
	}
	v.listener.running.Go(func() { v.answerSyncs(requests, feed) })
	for err == nil {
		var delivery fanout.Delivery
		switch delivery, err = feed.Next(); {
		case errors.Is(err, fanout.ErrTooSlow):
			return errors.New("the server dropped this viewer, which fell too far behind the events: connect again")
		case err != nil:
			return errors.New("the server has stopped")
		}
		err = v.send(writer, permitted, delivery)
	}
	return err
}

func (v *viewer) send(writer *recording.Writer, permitted stream.Transform, delivery fanout.Delivery) error {
	for _, batch := range delivery.Batches {
		batch, err := permitted(batch)
		if err != nil {
			return err
		}
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	err := writer.Flush()
	for i := 0; i < delivery.Marks && err == nil; i++ {
		err = writeFrame(v, frameSynced, nil)
	}
	return err
}

func (v *viewer) answerSyncs(requests io.ByteReader, feed *fanout.Feed) {
	defer feed.Cancel()
	for {
		if request, err := requests.ReadByte(); err != nil || request != syncRequest {
			return
		}
		v.inTurn(v.service.Sync)
		feed.Mark()
	}
}
