package fanout

import (
	"errors"
	"strconv"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
)

// counter's state is the number of events so far.
type counter int

func (c *counter) Apply(batch []events.Event) { *c += counter(len(batch)) }

func (c *counter) Checkpoint() *events.Checkpoint {
	return &events.Checkpoint{State: []byte(strconv.Itoa(int(*c)))}
}

// drain checks that events, numbered by their handles, go on from the checkpoint.
func drain(t *testing.T, feed *Feed) (first, next int, err error) {
	t.Helper()
	for {
		delivery, err := feed.Next()
		if err != nil {
			return first, next, err
		}
		for _, batch := range delivery.Batches {
			for _, event := range batch {
				if state, ok := event.Detail.(*events.Checkpoint); ok {
					first, _ = strconv.Atoi(string(state.State))
					next = first
				} else if next++; int(event.Handle) != next-1 {
					t.Fatalf("event %d came in place of %d", event.Handle, next-1)
				}
			}
		}
	}
}

func TestFeedsJoinUpWithoutLossOrRepeat(t *testing.T) {
	const total = 20000
	source := New(new(counter))
	feed := source.Subscribe(func() { t.Error("dropped") })
	go func() {
		defer source.Close()
		batch := make([]events.Event, 1) // reused, as the tracer's is
		for batch[0].Handle = 0; batch[0].Handle < total; batch[0].Handle++ {
			source.Apply(batch)
		}
	}()
	for reached := 0; ; {
		following := source.Renew(feed)
		first, next, err := drain(t, feed)
		if first != reached {
			t.Fatalf("a feed starts at %d, after one that ended at %d", first, reached)
		}
		if reached, feed = next, following; errors.Is(err, ErrEnded) {
			if reached != total {
				t.Errorf("read %d events of %d", reached, total)
			}
			return
		}
	}
}

func TestOnlyTheSlowFeedIsDropped(t *testing.T) {
	source, drops := New(new(counter)), 0
	slow, quick := source.Subscribe(func() { drops++ }), source.Subscribe(func() { t.Error("the quick feed was dropped") })
	batch := make([]events.Event, 10000)
	for range 100 {
		source.Apply(batch)
		if _, err := quick.Next(); err != nil {
			t.Fatal(err)
		}
	}
	if delivery, err := slow.Next(); !errors.Is(err, ErrTooSlow) || len(delivery.Batches) != 0 || drops != 1 || len(source.feeds) != 1 {
		t.Errorf("got %v after %d drops, with %d feeds left", err, drops, len(source.feeds))
	}
}
