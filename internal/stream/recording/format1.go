package recording

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// Format 1 has a detail's fields one after another, without numbers. It is only read.

var format1Details = map[byte]func(*cursor) events.Detail{
	1:             readerOf(startFields),
	2:             readerOf(callFields),
	3:             readerOf(typeFields),
	4:             readerOf(func(*cursor, *events.Deep) {}),
	5:             readerOf(processFields),
	6:             readerOf(deviceFields),
	7:             readerOf(gapFields),
	8:             readerOf(failureFields),
	9 | optional:  readerOf(stackFields),
	10 | optional: readerOf(func(c *cursor, d *events.DriverSample) { list(c, &d.Uses, sized(driverUseFields)) }),
	11 | optional: readerOf(func(c *cursor, d *events.Survivors) { list(c, &d.Children, sized(survivorFields)) }),
	12 | optional: readerOf(imageFields),
	13 | optional: readerOf(func(c *cursor, d *events.Libraries) { list(c, &d.Paths, text) }),
}

func readerOf[T any, D detailOf[T]](fields func(*cursor, *T)) func(*cursor) events.Detail {
	return func(c *cursor) events.Detail {
		value := new(T)
		fields(c, value)
		return D(value)
	}
}

func startFields(c *cursor, d *events.Start) {
	instant(c, &d.Time)
	text(c, &d.Host)
	text(c, &d.Version)
	flag(c, &d.Stacks)
	flag(c, &d.Heap)
}

func callFields(c *cursor, d *events.Call) {
	number(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.API)
}

func typeFields(c *cursor, d *events.Type) {
	number(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.API)
	number(c, &d.Role)
	flag(c, &d.Deep)
}

func processFields(c *cursor, d *events.Process) {
	number(c, &d.PID)
	number(c, &d.NSPID)
	number(c, &d.PPID)
	instant(c, &d.Started)
	text(c, &d.Name)
	list(c, &d.Command, text)
	text(c, &d.User)
	if c.uvarint() != 0 {
		d.Container = &events.Container{}
		sized(containerFields)(c, d.Container)
	}
	flag(c, &d.Launched)
	flag(c, &d.Bystander)
}

func containerFields(c *cursor, d *events.Container) {
	text(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.Pod)
	text(c, &d.Namespace)
}

func deviceFields(c *cursor, d *events.Device) {
	number(c, &d.ID)
	text(c, &d.Key)
	text(c, &d.Name)
	number(c, &d.TotalBytes)
}

func gapFields(c *cursor, d *events.Gap) {
	text(c, &d.Kind)
	number(c, &d.Count)
	text(c, &d.Detail)
}

func failureFields(c *cursor, d *events.Failure) {
	text(c, &d.Error)
	flag(c, &d.OutOfMemory)
}

func stackFields(c *cursor, d *events.Stack) {
	number(c, &d.ID)
	list(c, &d.Frames, sized(frameFields))
	flag(c, &d.Truncated)
	text(c, &d.Note)
}

func frameFields(c *cursor, d *events.Frame) {
	text(c, &d.Function)
	text(c, &d.File)
	number(c, &d.Line)
	text(c, &d.Module)
	text(c, &d.BuildID)
	number(c, &d.Offset)
	flag(c, &d.Python)
}

func driverUseFields(c *cursor, d *events.DriverUse) {
	number(c, &d.Process)
	number(c, &d.Device)
	number(c, &d.Bytes)
	flag(c, &d.Unknown)
}

func survivorFields(c *cursor, d *events.Survivor) {
	number(c, &d.PID)
	text(c, &d.Name)
}

func imageFields(c *cursor, d *events.Image) {
	number(c, &d.Type)
	number(c, &d.ChannelOrder)
	number(c, &d.ChannelType)
	number(c, &d.MipLevels)
	number(c, &d.Width)
	number(c, &d.Height)
	number(c, &d.Depth)
	number(c, &d.ArraySize)
}

// cursor reads a detail. Once that proves malformed, it gives zeros.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) uvarint() (value uint64) {
	if value, c.at = uvarintAt(c.data, c.at); c.at > len(c.data) {
		c.at, c.bad = len(c.data), true
	}
	return value
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)-c.at) {
		c.at, c.bad = len(c.data), true
		return nil
	}
	c.at += int(n)
	return c.data[c.at-int(n) : c.at]
}

func number[T ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *cursor, field *T) {
	*field = T(c.uvarint())
}

func text[T ~string](c *cursor, field *T) { *field = T(c.take(c.uvarint())) }

func flag(c *cursor, field *bool) { *field = c.uvarint() != 0 }

func instant(c *cursor, field *time.Time) {
	seconds := c.uvarint()
	*field = time.Unix(int64(seconds), int64(c.uvarint())).UTC()
	c.bad = c.bad || !wire.IsDate(*field)
}

// list grows only as elements are read, so a false count takes no memory.
func list[T any](c *cursor, field *[]T, element func(*cursor, *T)) {
	for i, count := uint64(0), c.uvarint(); i < count && !c.bad; i++ {
		*field = append(*field, *new(T))
		element(c, &(*field)[i])
	}
}

// sized reads a structure that follows its length.
func sized[T any](fields func(*cursor, *T)) func(*cursor, *T) {
	return func(c *cursor, value *T) {
		inner := cursor{data: c.take(c.uvarint())}
		fields(&inner, value)
		c.bad = c.bad || inner.bad
	}
}
