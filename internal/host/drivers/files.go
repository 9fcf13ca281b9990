package drivers

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxFileBytes = 16 << 10
	// maxNames bounds the processes, and the descriptors of each, that are listed.
	maxNames = 1 << 17
)

// readText returns the start of a file in /proc or /sys, or "". It takes half the
// system calls that os.Open would.
func readText(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buffer [maxFileBytes]byte
	size, err := unix.Read(fd, buffer[:])
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(buffer[:size]))
}

func readNumber(path string) *uint64 {
	number, err := strconv.ParseUint(readText(path), 10, 64)
	if err != nil {
		return nil
	}
	return &number
}

// readFields reads lines that each hold a key, the separator and a value.
func readFields(path, separator string) map[string]string {
	return parseFields(readText(path), separator)
}

func parseFields(text, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		if key, value, found := strings.Cut(line, separator); found {
			fields[key] = strings.TrimSpace(value)
		}
	}
	return fields
}

// listNames returns the names in a folder, or none.
func listNames(path string) []string {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxNames)
	return names
}

// larger treats nil as no figure.
func larger[T uint8 | uint64](a, b *T) *T {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// plus treats nil as no figure.
func plus(a, b *uint64) *uint64 {
	if a == nil || b == nil {
		return larger(a, b)
	}
	return new(*a + *b)
}

func percent(value uint64) *uint8 { return new(uint8(min(value, 100))) }

func pciKey(address string) string { return "pci:" + address }
