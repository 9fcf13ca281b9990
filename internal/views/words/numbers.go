// Package words holds the wording that all views share: figures with their marks,
// the names of devices, containers and processes, and what each gap means.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Unknown stands for a figure that is not known.
const Unknown = "?"

// Legend explains the marks.
const Legend = "≥ at least this much   ~ not exact   ? not known"

// Mark goes before each figure of that certainty.
func Mark(c snapshot.Certainty) string {
	switch c {
	case snapshot.Exact:
		return ""
	case snapshot.LowerBound:
		return "≥"
	}
	return "~"
}

// Bytes writes a size with its mark: "≥1.5 GiB".
func Bytes(n uint64, c snapshot.Certainty) string { return Mark(c) + units.Bytes(n) }

// OptionalBytes writes a size that may not be known.
func OptionalBytes(n *uint64) string {
	if n == nil {
		return Unknown
	}
	return units.Bytes(*n)
}

// Grouped writes 1234567 as 1,234,567.
func Grouped(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count writes "1 process" or "1,200 processes".
func Count[N int | uint64](n N, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return Grouped(uint64(n)) + " " + noun + "es"
	}
	return Grouped(uint64(n)) + " " + noun + "s"
}

// Objects writes "3 tensors" or, since a type of C has no plural, "3 cl_mem".
func Objects(n uint64, objectType string) string {
	if strings.Trim(objectType, "abcdefghijklmnopqrstuvwxyz ") == "" {
		return Count(n, objectType)
	}
	return Grouped(n) + " " + objectType
}

// Signed writes a change, with a sign unless it is 0.
func Signed(n int64, write func(uint64) string) string {
	switch {
	case n < 0:
		return "-" + write(uint64(-n))
	case n > 0:
		return "+" + write(uint64(n))
	}
	return write(0)
}

// Percent never rounds a part down to none or up to all.
func Percent(part, whole uint64) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part > 0 && share < 1:
		return "<1%"
	case part < whole && share > 99:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", share)
}

// Duration writes a time as the flags take it: "41.2s", "2m5s", "3h".
func Duration(d time.Duration) string {
	switch {
	case d < 0 && -d > 0:
		return "-" + Duration(-d)
	case d >= time.Minute:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d >= time.Millisecond:
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Microsecond).String()
}

// Roughly writes a forecast, in one unit.
func Roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f seconds", max(d.Seconds(), 2))
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f hours", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
