package units

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30": 30 * time.Second, "0.5": 500 * time.Millisecond, "0": 0, "1.5M": 90 * time.Second, "2h30m": 150 * time.Minute,
		"10 min": 10 * time.Minute, "5sec": 5 * time.Second, "250ms": 250 * time.Millisecond, "1d": 24 * time.Hour,
		"1.5d1h": 37 * time.Hour,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q is %v (%v), not %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "soon", "-1", "-5s", "nan", "inf", "1e30", "d", "1d-1h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
