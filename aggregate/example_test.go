package aggregate_test

import (
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/gpumemtop/gpumemtop/aggregate"
	"github.com/gpumemtop/gpumemtop/events/gmt"
)

// The recording was made with
//
//	gpumemtop record --redact -o leak.gmt -- gpumemtop workload leak --rounds 4
func Example() {
	recording, err := gmt.Open("testdata/leak.gmt")
	if err != nil {
		log.Fatal(err)
	}
	defer recording.Close()

	ledger := aggregate.New()
	for {
		batch, err := recording.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = ledger.Apply(batch)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	for _, process := range ledger.Totals().Processes {
		fmt.Printf("peak %d KiB, held at exit %d KiB, exact: %t\n", process.Memory.Peak>>10, process.Memory.Outstanding>>10,
			len(process.Gaps) == 0)
	}
	// Output: peak 3072 KiB, held at exit 1024 KiB, exact: true
}
