package generator

import "fmt"

// demoWorkloads together hold less than 1 GiB, since each starts afresh after its rounds.
var demoWorkloads = [][]string{
	{"leak", "--pace", "200ms", "--rounds", "1500"},
	{"sawtooth", "--pace", "250ms", "--rounds", "960"},
	{"random", "--pace", "100ms", "--rounds", "3000"},
	{"spike", "--pace", "3s", "--rounds", "100"},
	{"retain-leak", "--pace", "500ms", "--rounds", "600"},
}

// StartDemo starts a few silent, endless workloads on the default device. They
// end when stop is called, or with this process.
func (g *Generator) StartDemo() (stop func(), err error) {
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
			for range ended {
			}
		})
	}
	return stop, nil
}
