package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const indent = "  "

// writeJSON writes the Document one site at a time, since sites with their stacks can be gigabytes.
func writeJSON(w io.Writer, in Input) error {
	b := newBuilder(in.Snapshot, in.Scope)
	outline := b.outline(in.Snapshot)
	outline.Verdict = in.Verdict
	if in.Comparison != nil {
		outline.SinceBase = &SinceBase{runOf(in.Comparison.Base), convert(in.Comparison.Lines, lineChange)}
	}
	return endLine(w, encodeAround(w, outline, "", "processes", slices.Collect(listed(in.Snapshot)),
		func(p *snapshot.Process, margin string) error {
			return encodeAround(w, b.process(p), margin, "sites", p.Sites,
				func(site snapshot.Site, margin string) error { return encode(w, b.site(site), margin) })
		}))
}

func endLine(w io.Writer, err error) error {
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

// encodeAround writes an object whose list of that name is empty, with items in the list.
func encodeAround[T any](w io.Writer, object any, margin, name string, items []T, write func(item T, margin string) error) error {
	var text bytes.Buffer
	if err := encode(&text, object, margin); err != nil {
		return err
	}
	// No string holds a bare newline, so this can only be the object's own field.
	opening := "\n" + margin + indent + `"` + name + `": [`
	before, after, _ := strings.Cut(text.String(), opening)
	lead, inner := before+opening, margin+indent+indent
	for i, item := range items {
		if i > 0 {
			lead = ","
		}
		if _, err := io.WriteString(w, lead+"\n"+inner); err != nil {
			return err
		}
		if err := write(item, inner); err != nil {
			return err
		}
		lead = "\n" + margin + indent
	}
	_, err := io.WriteString(w, lead+after)
	return err
}

// encode puts margin before every line but the first, and ends without a newline.
func encode(w io.Writer, value any, margin string) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, indent)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	_, err := w.Write(escapeInvisible(bytes.TrimSuffix(plain.Bytes(), []byte("\n"))))
	return err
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
