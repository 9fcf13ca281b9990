package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf16"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const indent = "  "

// jsonWriter writes long lists one item at a time, since sites with their stacks can be
// gigabytes. It keeps its first error.
type jsonWriter struct {
	out io.Writer
	err error
	// frames has the text of those met lately: most stacks share most of theirs.
	frames map[placedFrame][]byte
}

type placedFrame struct {
	events.Frame
	margin string
}

// list is a field that an object has empty, and whose items are written in its place.
type list struct {
	name   string
	length int
	write  func(index int, margin string)
}

func writeJSON(w io.Writer, in Input) error {
	j, b := &jsonWriter{out: w}, newBuilder(in.Snapshot, in.Scope)
	outline, processes := b.outline(in.Snapshot), slices.Collect(listed(in.Snapshot))
	outline.Verdict = in.Verdict
	if in.Comparison != nil {
		outline.SinceBase = &SinceBase{runOf(in.Comparison.Base), convert(in.Comparison.Lines, lineChange)}
	}
	return j.document(outline, list{"processes", len(processes), func(i int, margin string) {
		sites := processes[i].Sites
		j.object(b.process(processes[i]), margin, list{"sites", len(sites),
			func(i int, margin string) { j.site(b, sites[i], margin) }})
	}})
}

func (j *jsonWriter) site(b builder, site snapshot.Site, margin string) {
	reasons, frames := site.HeldBy, site.Stack.Frames
	site.HeldBy, site.Stack.Frames = nil, nil
	j.object(b.site(site), margin, list{"held_by", len(reasons), func(i int, margin string) {
		reason := reasons[i]
		reason.Stack.Frames = nil
		j.object(heldBy(reason), margin, j.stack(reasons[i].Stack.Frames))
	}}, j.stack(frames))
}

func (j *jsonWriter) stack(frames []events.Frame) list {
	const mostRemembered = 1 << 14
	return list{"stack", len(frames), func(i int, margin string) {
		key := placedFrame{frames[i], margin}
		if j.frames[key] == nil {
			if j.frames == nil || len(j.frames) == mostRemembered {
				j.frames = map[placedFrame][]byte{}
			}
			j.frames[key] = j.encode(frame(frames[i]), margin)
		}
		j.write(j.frames[key])
	}}
}

func (j *jsonWriter) document(value any, lists ...list) error {
	j.object(value, "", lists...)
	j.write([]byte("\n"))
	return j.err
}

// object takes the lists in the order of their fields.
func (j *jsonWriter) object(value any, margin string, lists ...list) {
	text, inner := j.encode(value, margin), margin+indent+indent
	separator := []byte(",\n" + inner)
	for _, l := range lists {
		if l.length == 0 || j.err != nil {
			continue
		}
		// No string holds a bare newline, so this can only be the object's own field.
		opening := []byte("\n" + margin + indent + `"` + l.name + `": [`)
		before, after, _ := bytes.Cut(text, opening)
		j.write(before, opening, separator[1:])
		for i := 0; i < l.length && j.err == nil; i++ {
			if i > 0 {
				j.write(separator)
			}
			l.write(i, inner)
		}
		j.write([]byte("\n" + margin + indent))
		text = after
	}
	j.write(text)
}

func (j *jsonWriter) write(parts ...[]byte) {
	for _, part := range parts {
		if j.err == nil {
			_, j.err = j.out.Write(part)
		}
	}
}

// encode puts margin before every line but the first, and ends without a newline.
func (j *jsonWriter) encode(value any, margin string) []byte {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, indent)
	if err := encoder.Encode(value); err != nil {
		j.err = fmt.Errorf("encode the report: %w", err)
	}
	return escapeInvisible(bytes.TrimSuffix(plain.Bytes(), []byte("\n")))
}

// escapeInvisible escapes the controls that JSON allows in strings and that a
// terminal would obey.
func escapeInvisible(text []byte) []byte {
	invisible := func(r rune) bool { return r >= unicode.MaxASCII && !unicode.IsGraphic(r) }
	if !bytes.ContainsFunc(text, invisible) {
		return text
	}
	var escaped bytes.Buffer
	for _, r := range string(text) {
		if !invisible(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.Bytes()
}
