// Package perfmap reads the files in which JIT compilers name their code for perf:
// /tmp/perf-PID.map, and the binary jit-PID.dump.
package perfmap

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	// MaxBytes is how much of a map is read.
	MaxBytes     = 256 << 20
	maxLineBytes = 64 << 10
	maxNameBytes = 1024
)

// Lookup names some sorted addresses in one pass, and holds nothing else of the map. Each line is
// "START SIZE NAME". Of two that cover an address, the later is right.
func Lookup(source io.Reader, addresses []uint64) map[uint64]events.Frame {
	names := map[uint64]string{}
	lines := bufio.NewReaderSize(io.LimitReader(source, MaxBytes), maxLineBytes)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // bufio returns it bare
			break // a line without an end is still being written
		}
		startText, rest, _ := bytes.Cut(line, []byte{' '})
		sizeText, name, _ := bytes.Cut(rest, []byte{' '})
		if covered := within(addresses, hexadecimal(startText), hexadecimal(sizeText)); len(covered) > 0 {
			text := clean(name)
			for _, address := range covered {
				names[address] = text
			}
		}
	}
	frames := map[uint64]events.Frame{}
	for address, name := range names {
		frames[address] = parse(name)
	}
	return frames
}

// within returns those of some sorted addresses that lie in a range.
func within(addresses []uint64, start, size uint64) []uint64 {
	first, _ := slices.BinarySearch(addresses, start)
	end, _ := slices.BinarySearch(addresses, start+size)
	if start == 0 || end < first {
		return nil
	}
	return addresses[first:end]
}

func clean(text []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(text[:min(len(text), maxNameBytes)])), "?")
}

func hexadecimal(text []byte) uint64 {
	value, err := strconv.ParseUint(string(bytes.TrimPrefix(text, []byte("0x"))), 16, 64)
	if err != nil {
		return 0
	}
	return value
}

var (
	// "JS:*decode /src/app.js:14:16", with the line where the function starts.
	javaScript = regexp.MustCompile(`^\w+:[~^+*']*(.*?) (?:file://)?(/.*?|node:.*?|\[\w+\].*?):(\d+)(?::\d+)?$`)
	// "void app.Video.select(int)", and Mono's "Video:Select (int)".
	method = regexp.MustCompile(`^(?:\S+ )*?(\S+[.:]\S+?) ?\(`)
	// "julia_decode_42", with a serial number.
	julia = regexp.MustCompile(`^(?:julia|japi\d)_(.+)_\d+$`)
)

// parse leaves a runtime's own stubs without a name.
func parse(name string) events.Frame {
	if parts := javaScript.FindStringSubmatch(name); parts != nil {
		line, _ := strconv.Atoi(parts[3])
		if parts[1] == "" {
			parts[1] = "<anonymous>"
		}
		return events.Frame{Function: parts[1], File: parts[2], Line: line}
	}
	if parts := julia.FindStringSubmatch(name); parts != nil {
		return events.Frame{Function: parts[1]}
	}
	isStub := strings.HasPrefix(name, "RegExp") || strings.HasPrefix(name, "(wrapper ")
	if parts := method.FindStringSubmatch(name); parts != nil && !isStub {
		return events.Frame{Function: parts[1]}
	}
	return events.Frame{}
}
