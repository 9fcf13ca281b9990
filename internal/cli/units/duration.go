package units

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	longUnits   = strings.NewReplacer(" ", "", "min", "m", "sec", "s")
	leadingDays = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d(.*)$`)
	errDuration = errors.New("write a time like 90s, 1.5m or 2h30m")
)

// ParseDuration reads a length of time that is not negative, in any case. A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = longUnits.Replace(strings.ToLower(text))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.ParseFloat(parts[1], 64)
		text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + parts[2]
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errDuration
	}
	return duration, nil
}

// Duration is the value of every flag that takes a time: flags.Var((*units.Duration)(&d), …).
type Duration time.Duration

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// String is empty for 0, so that help names no default.
func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}
