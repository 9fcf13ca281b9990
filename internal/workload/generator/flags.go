package generator

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/pidflag"
)

// The generator's commands, besides the names of scenarios.
const (
	ReplayCommand  = "replay"
	StandInCommand = "stand-in" // for one recorded process, in a replay
	DeviceCommand  = "device"
)

// IsCommand reports whether the generator would take a word for one of its commands.
func IsCommand(word string) bool {
	return word == ReplayCommand || word == StandInCommand || word == DeviceCommand
}

// UnknownScenario is the error for a name that no scenario has.
type UnknownScenario string

func (name UnknownScenario) Error() string {
	return fmt.Sprintf("there is no scenario %q: gpumemtop workload --list names them", string(name))
}

// BookFlag makes the generator print its book as JSON, in place of a summary.
const BookFlag = "book"

// MessagePrefix begins the generator's error messages. Users meet it only as a
// part of gpumemtop.
const MessagePrefix = "gpumemtop: "

// Target chooses an OpenCL device.
type Target struct{ Platform, Device string }

// AddFlags adds --platform and --device.
func (t *Target) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&t.Platform, "platform", "", "the OpenCL platform: its number, or part of its `NAME`")
	flags.StringVar(&t.Device, "device", "",
		"the device: its number, or part of its `NAME` (default the first GPU, else the first device)")
}

// Args returns the flags that choose t.
func (t Target) Args() (args []string) {
	if t.Platform != "" {
		args = append(args, "--platform="+t.Platform)
	}
	if t.Device != "" {
		args = append(args, "--device="+t.Device)
	}
	return args
}

// WorkloadOptions say how to run a scenario.
type WorkloadOptions struct {
	Target
	List       bool
	Seed       uint64
	Rounds     uint
	Pace       time.Duration
	Forever    bool
	Exhaust    bool
	TimeReport bool

	flags *pflag.FlagSet
}

// PaceOr returns the pace that was asked for, even 0, or else the usual one.
func (o *WorkloadOptions) PaceOr(usual time.Duration) time.Duration {
	if o.flags != nil && o.flags.Changed("pace") {
		return o.Pace
	}
	return usual
}

// These describe the flags that verify has too.
const (
	SeedUsage    = "`NUMBER` that decides the random choices"
	ExhaustUsage = "let enqueue-failure fill a GPU, which other programs on it will feel"
	PIDUsage     = "only these recorded processes, by `PID` or name, and their descendants"
)

// AddFlags adds the flags that both programs have for workloads.
func (o *WorkloadOptions) AddFlags(flags *pflag.FlagSet) {
	o.flags = flags
	o.Target.AddFlags(flags)
	flags.BoolVar(&o.List, "list", false, "name the scenarios and the devices")
	flags.Uint64Var(&o.Seed, "seed", 1, SeedUsage)
	flags.UintVar(&o.Rounds, "rounds", 0, "`NUMBER` of rounds (default the scenario's own)")
	flags.DurationVar(&o.Pace, "pace", 0, "wait this long after each round (default the scenario's own)")
	flags.BoolVar(&o.Forever, "forever", false, "after the last round, release everything and start again")
	flags.BoolVar(&o.Exhaust, "exhaust", false, ExhaustUsage)
	flags.BoolVar(&o.TimeReport, "time-report", false, phases.FlagUsage)
}

// Validate refuses values that the flags' types allow.
func (o *WorkloadOptions) Validate() error {
	if o.Pace < 0 {
		return errors.New("--pace cannot be negative: write it like 100ms")
	}
	if o.Rounds > math.MaxInt32 {
		return fmt.Errorf("--rounds: the limit is %d; use --forever for more", math.MaxInt32)
	}
	return nil
}

// ReplayOptions say how to replay a recording.
type ReplayOptions struct {
	Target
	Processes  pidflag.Value
	Speed      float64
	Force      bool
	TimeReport bool
}

// AddFlags adds the flags that both programs have for replays.
func (o *ReplayOptions) AddFlags(flags *pflag.FlagSet) {
	o.Target.AddFlags(flags)
	flags.VarP(&o.Processes, "pid", "p", PIDUsage)
	flags.Float64Var(&o.Speed, "speed", 0, "keep the recorded timing, `FACTOR` times as fast (default as fast as can be)")
	flags.BoolVar(&o.Force, "force", false, "start even if the recording's peak is more than the device has")
	flags.BoolVar(&o.TimeReport, "time-report", false, phases.FlagUsage)
}

// Validate refuses values that the flags' types allow.
func (o *ReplayOptions) Validate() error {
	const slowest, fastest = 0.001, 1e6
	if o.Speed != 0 && (math.IsNaN(o.Speed) || o.Speed < slowest || o.Speed > fastest) {
		return fmt.Errorf("--speed %v: give a factor from %v to %.0f, such as 1 for the recorded pace", o.Speed, slowest, fastest)
	}
	return nil
}

// Args passes on to one of the generator's commands what the user gave.
func Args(command []string, flags *pflag.FlagSet, operands []string) []string {
	var args []string
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		return slices.Concat(command, args, []string{"--"}, operands)
	}
	return slices.Concat(command, operands, args)
}
