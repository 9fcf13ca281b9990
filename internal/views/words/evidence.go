package words

import (
	"fmt"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Failure says what failed, how and when. Times count from begin.
func Failure(f *snapshot.Failure, begin time.Duration) string {
	text := f.Call
	if f.Size > 0 {
		text += " of " + units.Bytes(f.Size)
	}
	text += " failed"
	if f.Error != "" {
		text += " with " + f.Error
	}
	if f.Count == 1 {
		text += " at " + Duration(f.First-begin)
	} else {
		text += fmt.Sprintf(" %s, from %s to %s", Count(f.Count, "time"), Duration(f.First-begin), Duration(f.Last-begin))
	}
	if f.Recovered && f.OutOfMemory {
		text += "; one as large succeeded later"
	}
	return text
}

// HeldBy says why some objects are alive. The caller adds where that call was made.
func HeldBy(h *snapshot.HeldBy) string {
	if h.Child != "" {
		return fmt.Sprintf("%s live %s from %s", Grouped(h.Count), h.Child, h.Call)
	}
	return fmt.Sprintf("%s from %s, never released", Count(h.Count, "reference"), h.Call)
}

// Driver compares the driver's figure with ours. It is empty without one.
func Driver(p *snapshot.Process, scope snapshot.Scope) string {
	if p.DriverBytes == nil {
		return ""
	}
	driver, traced := *p.DriverBytes, p.Memory.Outstanding
	text := "The driver counts " + units.Bytes(driver)
	switch {
	case p.Exited:
		return "The driver last counted " + units.Bytes(driver) + "."
	case !p.Traced || scope.From > 0: // the driver's figure covers older objects too
		return text + "."
	case driver > traced:
		text += ", " + units.Bytes(driver-traced) + " more than is traced (contexts, code, padding)"
	case driver < traced:
		text += ", " + units.Bytes(traced-driver) + " less than is traced (buffers not used yet, or paged out)"
	default:
		text += ", the same as is traced"
	}
	if trend := int64(p.UntracedGrowth); trend != 0 {
		return text + "; the difference moves by " + Signed(trend, units.Bytes) + "/min."
	}
	return text + "."
}
