package wire

import "github.com/gpumemtop/gpumemtop/events"

// These are the schemas of the details, for recordings and checkpoints alike. A
// field's number and meaning never change, and a new field's absence must make sense.

// MaxItems bounds a list in a detail, so that a short input cannot claim much memory.
const MaxItems = 1 << 17

// Start describes the detail of that name, as do the functions that follow.
func Start(c *Codec, v *events.Start) {
	Date(c, 1, &v.Time)
	String(c, 2, &v.Host)
	String(c, 3, &v.Version)
	Bool(c, 4, &v.Stacks)
	Bool(c, 5, &v.Heap)
	String(c, 6, &v.Source)
}

// Call describes a detail.
func Call(c *Codec, v *events.Call) {
	Uint(c, 1, &v.ID)
	String(c, 2, &v.Name)
	String(c, 3, &v.API)
	Bool(c, 4, &v.Submits)
}

// Type describes a detail.
func Type(c *Codec, v *events.Type) {
	Uint(c, 1, &v.ID)
	String(c, 2, &v.Name)
	String(c, 3, &v.API)
	Uint(c, 4, &v.Role)
	Bool(c, 5, &v.Deep)
	String(c, 6, &v.Pool)
}

// Process describes a detail.
func Process(c *Codec, v *events.Process) {
	Int(c, 1, &v.PID)
	Int(c, 2, &v.NSPID)
	Int(c, 3, &v.PPID)
	Date(c, 4, &v.Started)
	String(c, 5, &v.Name)
	Strings(c, 6, &v.Command, 8*MaxItems)
	String(c, 7, &v.User)
	Bool(c, 8, &v.Launched)
	Maybe(c, 9, &v.Container, func(v *events.Container) {
		String(c, 1, &v.ID)
		String(c, 2, &v.Name)
		String(c, 3, &v.Pod)
		String(c, 4, &v.Namespace)
	})
	Bool(c, 10, &v.Bystander)
	MaybeUint(c, 11, &v.UID)
	String(c, 12, &v.Job)
	List(c, 13, &v.Ancestors, MaxItems, func(pid *int) { Int(c, 1, pid) })
}

// MaybeUint is a number that may be unknown.
func MaybeUint[T ~uint8 | ~uint32](c *Codec, n Number, v **T) {
	Maybe(c, n, v, func(v *T) { Uint(c, 1, v) })
}

// Device describes a detail. Numbers 5 to 15 are the checkpoint's.
func Device(c *Codec, v *events.Device) {
	Uint(c, 1, &v.ID)
	String(c, 2, &v.Key)
	String(c, 3, &v.Name)
	Uint(c, 4, &v.TotalBytes)
}

// Gap describes a detail.
func Gap(c *Codec, v *events.Gap) { DatedGap(c, v, func(Number) {}) }

// DatedGap is Gap with the time that a checkpoint keeps beside it.
func DatedGap(c *Codec, v *events.Gap, date func(Number)) {
	String(c, 1, &v.Kind)
	Uint(c, 2, &v.Count)
	String(c, 3, &v.Detail)
	date(4)
	String(c, 5, &v.Remedy)
}

// Failure describes a detail.
func Failure(c *Codec, v *events.Failure) {
	String(c, 1, &v.Error)
	Bool(c, 2, &v.OutOfMemory)
	Bool(c, 3, &v.TooLarge)
	Bool(c, 4, &v.Host)
	Bool(c, 5, &v.Unsure)
	Uint(c, 6, &v.Limit)
	String(c, 7, &v.Pool)
}

// Stack describes a detail. Number 2 was its process, in checkpoints of version 1.
func Stack(c *Codec, v *events.Stack) {
	Uint(c, 1, &v.ID)
	List(c, 3, &v.Frames, MaxItems, func(f *events.Frame) { Frame(c, f) })
	Bool(c, 4, &v.Truncated)
	String(c, 5, &v.Note)
	String(c, 6, &v.Purpose)
}

// Frame describes a part of a Stack.
func Frame(c *Codec, f *events.Frame) {
	String(c, 1, &f.Function)
	String(c, 2, &f.File)
	Int(c, 3, &f.Line)
	String(c, 4, &f.Module)
	String(c, 5, &f.BuildID)
	Uint(c, 6, &f.Offset)
	Bool(c, 7, &f.Python)
	String(c, 8, &f.Text)
	Bool(c, 9, &f.User)
}

// DriverSample describes a detail.
func DriverSample(c *Codec, v *events.DriverSample) { uses(c, &v.Uses) }

// Totals describes a detail.
func Totals(c *Codec, v *events.Totals) { uses(c, &v.Uses) }

func uses(c *Codec, list *[]events.DriverUse) {
	List(c, 1, list, MaxItems, func(use *events.DriverUse) {
		Uint(c, 1, &use.Process)
		Uint(c, 2, &use.Device)
		Uint(c, 3, &use.Bytes)
		Bool(c, 4, &use.Unknown)
		MaybeUint(c, 5, &use.Utilisation)
		Maybe(c, 6, &use.Celsius, func(v *int32) { Int(c, 1, v) })
		MaybeUint(c, 7, &use.Milliwatts)
	})
}

// Survivors describes a detail.
func Survivors(c *Codec, v *events.Survivors) {
	List(c, 1, &v.Children, MaxItems, func(child *events.Survivor) { Survivor(c, child) })
}

// Survivor describes a part of Survivors.
func Survivor(c *Codec, v *events.Survivor) {
	Int(c, 1, &v.PID)
	String(c, 2, &v.Name)
}

// Image describes a detail.
func Image(c *Codec, v *events.Image) {
	Uint(c, 1, &v.Type)
	Uint(c, 2, &v.ChannelOrder)
	Uint(c, 3, &v.ChannelType)
	Uint(c, 4, &v.MipLevels)
	Uint(c, 5, &v.Width)
	Uint(c, 6, &v.Height)
	Uint(c, 7, &v.Depth)
	Uint(c, 8, &v.ArraySize)
}

// Libraries describes a detail.
func Libraries(c *Codec, v *events.Libraries) { Strings(c, 1, &v.Paths, MaxItems) }
