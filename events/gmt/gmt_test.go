package gmt_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/aggregate"
	"github.com/gpumemtop/gpumemtop/events/gmt"
)

func Example() {
	recording, err := gmt.Open("testdata/v1.gmt")
	if err != nil {
		log.Fatal(err)
	}
	defer recording.Close()
	ledger := aggregate.New()
	for err == nil {
		batch, readErr := recording.Next()
		err = errors.Join(readErr, ledger.Apply(batch))
	}
	if !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
	for _, process := range ledger.Totals().Processes {
		fmt.Println(process.Name, "peak", process.Memory.Peak, "held", process.Memory.Outstanding)
	}
	fmt.Println("cut short:", recording.CutShort())
	// Output:
	// churn peak 1052672 held 4096
	// cut short: false
}

func TestAForeignFileIsRefusedByName(t *testing.T) {
	if _, err := gmt.Open("gmt.go"); err == nil || !strings.HasPrefix(err.Error(), "open gmt.go: not a gpumemtop recording") {
		t.Error(err)
	}
}
