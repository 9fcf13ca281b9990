package tally

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Reading is the device's time at some moment between two of ours.
type Reading struct{ Before, Device, After int64 }

// ClockSource is one way to read a device's clock.
type ClockSource struct {
	Method string
	Read   func() (Reading, error)
}

// ErrNoTime is the error of a call that claims success and leaves its result at 0.
var ErrNoTime = errors.New("the runtime gave no time")

// MeasureClock uses the first source that works.
func MeasureClock(sources ...ClockSource) *Clock {
	clock := &Clock{}
	for _, source := range sources {
		best, err := tightestReading(source)
		if err != nil {
			clock.Refusals = append(clock.Refusals, fmt.Sprintf("%s: %v", source.Method, err))
			continue
		}
		half := (best.After - best.Before + 1) / 2
		clock.Method, clock.Offset, clock.Uncertainty = source.Method, time.Duration(best.Device-best.Before-half), time.Duration(half)
		break
	}
	return clock
}

func tightestReading(source ClockSource) (best Reading, err error) {
	const tries = 8
	for try := range tries {
		reading, err := source.Read()
		if err == nil && reading.Device == 0 {
			err = ErrNoTime
		}
		if err != nil {
			return Reading{}, err
		}
		if try == 0 || reading.After-reading.Before < best.After-best.Before {
			best = reading
		}
	}
	return best, nil
}

// String tells the offset and how it was found, or why it was not.
func (c *Clock) String() string {
	text := "the offset of the device's clock is unknown"
	if c.Method != "" {
		text = fmt.Sprintf("the device's clock is CLOCK_MONOTONIC %+.6f s ± %v, by %s", c.Offset.Seconds(), c.Uncertainty, c.Method)
	}
	if len(c.Refusals) > 0 {
		text += " (" + strings.Join(c.Refusals, "; ") + ")"
	}
	return text
}
