package fanout

import (
	"errors"
	"slices"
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
func drain(t *testing.T, state []events.Event, feed *Feed) (first, next int, err error) {
	t.Helper()
	first, _ = strconv.Atoi(string(state[0].Detail.(*events.Checkpoint).State))
	for next = first; ; {
		delivery, err := feed.Next()
		if err != nil {
			return first, next, err
		}
		for _, event := range slices.Concat(delivery.Batches...) {
			if next++; int(event.Handle) != next-1 {
				t.Fatalf("event %d came in place of %d", event.Handle, next-1)
			}
		}
	}
}

func TestFeedsJoinUpWithoutLossOrRepeat(t *testing.T) {
	const total = 20000
	source := New(new(counter))
	state, feed := source.Subscribe(func() { t.Error("dropped") })
	go func() {
		defer source.Close()
		batch := make([]events.Event, 1) // reused, as the tracer's is
		for batch[0].Handle = 0; batch[0].Handle < total; batch[0].Handle++ {
			source.Apply(batch)
		}
	}()
	for reached := 0; ; {
		nextState, following := source.Renew(feed)
		first, next, err := drain(t, state, feed)
		if first != reached {
			t.Fatalf("a feed starts at %d, after one that ended at %d", first, reached)
		}
		if reached, state, feed = next, nextState, following; errors.Is(err, ErrEnded) {
			if reached != total {
				t.Errorf("read %d events of %d", reached, total)
			}
			return
		}
	}
}

func TestOnlyTheSlowFeedIsDropped(t *testing.T) {
	source, drops := New(new(counter)), 0
	_, slow := source.Subscribe(func() { drops++ })
	_, quick := source.Subscribe(func() { t.Error("the quick feed was dropped") })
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
