// Package units reads and writes sizes and times for people.
package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
)

const prefixes = "KMGTPE"

// scale returns n in the largest unit that leaves it at 1 or more once rounded.
func scale(n uint64) (value float64, prefix byte) {
	value = float64(n) / 1024
	unit := 0
	for value >= 1023.95 {
		value /= 1024
		unit++
	}
	return value, prefixes[unit]
}

// Bytes writes a size for prose: "192 B", "1.5 GiB".
func Bytes(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	value, prefix := scale(n)
	return fmt.Sprintf("%.1f %ciB", value, prefix)
}

// Short writes a size for a narrow column: "192B", "1.5G", "512M".
func Short(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	value, prefix := scale(n)
	if value >= 99.95 {
		return fmt.Sprintf("%.0f%c", value, prefix)
	}
	return fmt.Sprintf("%.1f%c", value, prefix)
}

var sizePattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) *(?:([KMGT])(IB|I|B)?|B)?$`)

// ParseBytes reads a size in any case. K, Ki and KiB are 1024; KB is 1000.
func ParseBytes(text string) (uint64, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size: write it like 4096, 512M or 1.5GiB", text)
	}
	size, _ := new(big.Rat).SetString(parts[1])
	if parts[2] != "" {
		base := 1024.0
		if parts[3] == "B" {
			base = 1000
		}
		size.Mul(size, new(big.Rat).SetFloat64(math.Pow(base, float64(1+strings.Index(prefixes, parts[2])))))
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("size %q is too large: the limit is 8 EiB", text)
	}
	return whole.Uint64(), nil
}
