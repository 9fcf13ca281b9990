package workload

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// List writes the scenarios, then the devices.
func List(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Scenarios:")
	for _, s := range Scenarios {
		fmt.Fprintf(table, "  %s\t%s\n", s.Name, s.About)
	}
	fmt.Fprintln(table, "\nDevices:")
	devices, err := cl.Devices()
	if err != nil {
		fmt.Fprintf(table, "  %v\n", err)
	}
	for _, device := range devices {
		fmt.Fprintf(table, "  %s\n", safetext.Line(device.String()))
	}
	return table.Flush()
}

// Summarize writes a scenario's own figures, for comparison with an observer's.
func Summarize(w io.Writer, name string, b tally.Book) error {
	memory := b.Memory
	peak := units.Bytes(memory.PeakLow)
	if high := units.Bytes(memory.PeakHigh); high != peak {
		peak += " to " + high
	}
	_, err := fmt.Fprintf(w, "%s on %s: peak %s, allocated %s, freed %s, still held %s\n", name, safetext.Line(b.Device),
		peak, units.Bytes(memory.Allocated), units.Bytes(memory.Freed), units.Bytes(memory.Allocated-memory.Freed))
	for _, remark := range b.Remarks() {
		fmt.Fprintf(w, "  %s\n", safetext.Line(remark))
	}
	return err
}
