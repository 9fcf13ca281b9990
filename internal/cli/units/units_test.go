package units

import (
	"math"
	"testing"
)

func TestWrittenSizes(t *testing.T) {
	for _, c := range []struct {
		n           uint64
		long, short string
	}{
		{0, "0 B", "0B"},
		{1023, "1023 B", "1023B"},
		{1536, "1.5 KiB", "1.5K"},
		{1<<20 - 1, "1.0 MiB", "1.0M"},
		{512 << 20, "512.0 MiB", "512M"},
		{math.MaxUint64, "16.0 EiB", "16.0E"},
	} {
		if long, short := Bytes(c.n), Short(c.n); long != c.long || short != c.short {
			t.Errorf("%d is written %q and %q, want %q and %q", c.n, long, short, c.long, c.short)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]uint64{
		"4096": 4096, "12b": 12, " 512m ": 536870912, "1.5 GiB": 1610612736, "2Gi": 2147483648, "3kB": 3000,
	} {
		if got, err := ParseBytes(text); err != nil || got != want {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,5G", "G", "1e9", "99999999999T"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d, want an error", text, got)
		}
	}
}
