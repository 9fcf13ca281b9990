package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// JSON writes the JSON report of a whole trace.
func JSON(w io.Writer, s *snapshot.Snapshot) error { return Build(s, Scope{}).WriteJSON(w) }

// WriteJSON writes the document as it is.
func (d *Document) WriteJSON(w io.Writer) error { return writeJSON(w, d) }

func writeJSON[T Document | Comparison](w io.Writer, document *T) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	_, err := w.Write(escapeInvisible(plain.Bytes()))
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
