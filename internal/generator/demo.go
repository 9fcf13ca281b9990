package generator

import (
	"bytes"
	"fmt"
	"strings"
)

// demoWorkloads together hold less than 1 GiB, since each starts afresh after its rounds.
var demoWorkloads = [][]string{
	{"leak", "--pace", "200ms", "--rounds", "1500"},
	{"sawtooth", "--pace", "250ms", "--rounds", "960"},
	{"random", "--pace", "100ms", "--rounds", "3000"},
	{"spike", "--pace", "3s", "--rounds", "100"},
	{"retain-leak", "--pace", "500ms", "--rounds", "600"},
}

// CheckDevice returns the name of the device that workloads would use, or why there is none.
func (g *Generator) CheckDevice(target Target) (string, error) {
	var problem bytes.Buffer
	cmd := g.Command(append([]string{DeviceCommand}, target.Args()...)...)
	cmd.Stderr = &problem
	name, err := cmd.Output()
	if err != nil {
		return "", Failure(err, &problem)
	}
	return strings.TrimSpace(string(name)), nil
}

// Failure returns the generator's own last words as an error, or else how it ended.
func Failure(ended error, stderr *bytes.Buffer) error {
	if _, words, found := strings.Cut(stderr.String(), MessagePrefix); found {
		return fmt.Errorf("%s", strings.TrimSpace(words))
	}
	first, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	return fmt.Errorf("%s ended with %w %s", Name, ended, first)
}

// StartDemo starts a few silent, endless workloads on the default device. They
// end when stop is called, or with this process.
func StartDemo() (stop func(), err error) {
	g, err := Find()
	if err != nil {
		return nil, err
	}
	if _, err := g.CheckDevice(Target{}); err != nil {
		return nil, err
	}
	var stops []func()
	stop = func() {
		for _, stopOne := range stops {
			stopOne()
		}
	}
	for _, args := range demoWorkloads {
		cmd := g.Command(append(args, "--forever")...)
		cmd.Args[0] = Name // a short command line leaves room for the scenario on screen
		ended, err := Start(cmd)
		if err != nil {
			stop()
			return nil, fmt.Errorf("start the %s workload: %w", args[0], err)
		}
		stops = append(stops, func() {
			_ = cmd.Process.Kill() // it may have ended by itself
			<-ended
		})
	}
	return stop, nil
}
