package replay

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Write tells whether the recording fitted, and what was not reproduced.
func (r *Result) Write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	verdict := "It fits"
	if r.Recorded.Memory.Peak > r.Capacity {
		verdict = "It ran, but only because the runtime gives more than the device has"
	}
	fmt.Fprintf(table, "%s: replayed on %s to a peak of %s, of the device's %s.\n\n", verdict,
		safetext.Line(r.Device), units.Bytes(r.Recorded.Memory.Peak), units.Bytes(r.Capacity))
	fmt.Fprintln(table, "RECORDED PID\tNAME\tPEAK\tALLOCATED\tFREED\tALLOCATIONS")
	for _, replayed := range r.Processes {
		pid, name := "?", "?"
		if i := slices.IndexFunc(r.Recorded.Processes, func(p snapshot.Process) bool { return uint32(p.ID) == replayed.Recorded }); i >= 0 {
			pid, name = fmt.Sprint(r.Recorded.Processes[i].PID), safetext.Line(r.Recorded.Processes[i].Name)
		}
		memory := replayed.Memory
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n", pid, name, units.Bytes(memory.PeakLow), units.Bytes(memory.Allocated),
			units.Bytes(memory.Freed), memory.Allocations)
	}
	fmt.Fprint(table, r.DescribeOmissions())
	return table.Flush()
}
