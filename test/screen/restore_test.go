package screen

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui"
)

const faultVariable = "SCREEN_TEST_FAULT"

func TestMain(m *testing.M) {
	if fault := os.Getenv(faultVariable); fault != "" {
		showFaultyScreen(fault)
		return
	}
	testrig.Main(m)
}

// faultySource has one process, and misbehaves once the fault is armed.
type faultySource struct {
	snapshot.Source
	fault string
	armed atomic.Bool
}

func (s *faultySource) Snapshot(snapshot.Query) *snapshot.Snapshot {
	// The first snapshot is taken on the goroutine that draws, and later ones on the feed's.
	if s.fault == "first" || s.fault == "feed" && s.armed.Load() {
		panic("on purpose")
	}
	return &snapshot.Snapshot{Processes: []snapshot.Process{{ID: 1, Traced: true, Process: events.Process{PID: 77, Name: "victim"}}}}
}

// showFaultyScreen is a program whose d key sets off a fault.
func showFaultyScreen(fault string) {
	source := &faultySource{Source: monitor.New(), fault: fault}
	err := tui.Run(context.Background(), tui.Options{Source: source, Deepen: func(int) error {
		switch source.armed.Store(true); fault {
		case "foreign":
			go panic("on purpose")
		case "warning":
			fmt.Fprint(os.Stderr, "a library's warning\nand half a line")
		}
		return nil
	}})
	if err != nil {
		panic(err)
	}
}

func openFaulty(t *testing.T, fault string, command ...string) *terminal {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	term := open(t, 80, 24, append(append([]string{faultVariable + "=" + fault}, command...), self)...)
	if fault != "first" {
		term.await("victim")
	}
	return term
}

func TestSignalsRestoreTheTerminal(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGTERM: 0, syscall.SIGHUP: 0, syscall.SIGQUIT: 2} {
		t.Run(signal.String(), func(t *testing.T) {
			term := openFaulty(t, "none")
			if err := syscall.Kill(term.pid(), signal); err != nil {
				t.Fatal(err)
			}
			term.awaitRestored(status)
		})
	}
}

func TestPanicsRestoreTheTerminalAndCanBeRead(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"first", "feed", "foreign"} {
		t.Run(fault, func(t *testing.T) {
			term := openFaulty(t, fault)
			term.press("d")
			if text := term.awaitRestored(2); !strings.Contains(text, "panic: on purpose") {
				t.Errorf("the panic is not to be seen:\n%s", text)
			}
		})
	}
}

func TestOwnPanicsRestoreTheTerminalWithoutTheGuard(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"first", "feed"} {
		term := openFaulty(t, fault, "sh", "-c", `exec "$0" 2>stderr`)
		term.press("d")
		term.awaitRestored(2)
		if !strings.HasPrefix(term.read("stderr"), "panic: ") {
			t.Errorf("stderr holds:\n%s", term.read("stderr"))
		}
	}
}

func TestTheTerminalIsRestoredAfterSIGKILL(t *testing.T) {
	t.Parallel()
	term := openFaulty(t, "none")
	if err := syscall.Kill(term.pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	term.await("before the screen")
}

func TestWarningsWaitUntilTheScreenCloses(t *testing.T) {
	t.Parallel()
	term := openFaulty(t, "warning")
	term.press("d")
	if screen := term.await("Now tracing"); strings.Contains(screen, "warning") {
		t.Errorf("the screen is spoilt:\n%s", screen)
	}
	term.press("C-c")
	if text := term.awaitRestored(0); !strings.Contains(text, "a library's warning\nand half a line") {
		t.Errorf("the warning is lost:\n%s", text)
	}
}
