package snapshot

import "github.com/gpumemtop/gpumemtop/events"

// Certainty says how far figures can be trusted. A greater one is less sure.
type Certainty uint8

// The certainties, with the marks that views put before a figure.
const (
	Exact      Certainty = iota
	LowerBound           // ≥
	Doubtful             // ~
)

// CertaintyOf is LowerBound only if every gap can do no more than hide memory.
func CertaintyOf(gaps []events.Gap) Certainty {
	result := Exact
	for _, gap := range gaps {
		if !gap.Kind.OnlyHides() {
			return Doubtful
		}
		result = LowerBound
	}
	return result
}
