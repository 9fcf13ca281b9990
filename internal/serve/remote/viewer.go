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

// beforeAnswer is inTurn for work that comes before any answer. It shows meanwhile that we are alive.
func (v *viewer) beforeAnswer(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		v.inTurn(work)
	}()
	for {
		select {
		case <-done:
			return
		case <-time.After(silenceTimeout / 3):
			_ = writeFrame(v, frameData, nil)
		}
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
	v.beforeAnswer(func() {}) // even a list has its price
	if request == listRequest {
		return v.sendDumpList()
	}
	if name, found := strings.CutPrefix(request, dumpRequest); found {
		return v.sendDump(name)
	}
	return fmt.Errorf("the server does not know the request %q", request)
}

// subscribe returns what the viewer may see of the state so far, and what narrows the rest.
func (v *viewer) subscribe() (state []events.Event, rest *fanout.Feed, permitted stream.Transform) {
	onDrop := func() {
		v.listener.dropped.Add(1)
		_ = v.conn.SetDeadline(time.Now().Add(droppedGrace))
	}
	if v.user == nil {
		state, rest = v.service.Hub.Subscribe(onDrop)
		return state, rest, stream.Chain()
	}
	filter := selection.OfUser(v.user.uid)
	v.beforeAnswer(func() {
		rest = v.service.Hub.SubscribeToPart(func(now time.Duration) { state = filter.Begin(now, v.service.Books) }, onDrop)
	})
	return state, rest, filter.Apply
}

// stream returns why it ended, in words for the viewer.
func (v *viewer) stream(requests io.ByteReader) error {
	state, feed, permitted := v.subscribe()
	defer feed.Cancel()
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
