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
	case driver > traced && p.Certainty != snapshot.Exact:
		text += ", " + units.Bytes(driver-traced) + " more than is traced"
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

// Purpose says what a site's memory is for, where that is known. A pool's storage is for no one line.
func Purpose(site *snapshot.Site) string {
	if site.Reserves != "" {
		return Pool(site.Reserves) + "'s pool grew here"
	}
	return site.Stack.Purpose
}

// DeviceRemarks tell when one of the devices will be full, and what it holds for nobody.
func DeviceRemarks(devices []snapshot.Device, d *snapshot.Device) (remarks []string) {
	name := Device(devices, d.Key)
	if d.FullIn != nil {
		remarks = append(remarks, fmt.Sprintf("%s: at +%s/min it is full in about %s.", name, units.Bytes(uint64(d.Growth)),
			Roughly(*d.FullIn)))
	}
	if d.Unowned != nil && *d.Unowned > 0 {
		remarks = append(remarks, name+": the driver counts "+units.Bytes(*d.Unowned)+
			" that belongs to no living process it names (its own reserve, or what a dead process left).")
	}
	return remarks
}
