package recording

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
)

// detailCodec carries one type of detail.
type detailCodec struct {
	kind  byte
	write func(*coder, events.Detail) (matched bool)
	read  func(*coder) events.Detail
}

func codecOf[T any, D interface {
	*T
	events.Detail
}](kind byte, fields func(*coder, *T)) detailCodec {
	return detailCodec{
		kind: kind,
		write: func(c *coder, detail events.Detail) bool {
			value, matched := detail.(D)
			if matched {
				c.data = append(c.data, kind)
				fields(c, value)
			}
			return matched
		},
		read: func(c *coder) events.Detail {
			value := new(T)
			fields(c, value)
			return D(value)
		},
	}
}

// Kinds and the order of fields are the format. A field that is added goes last,
// and is read only if bytes remain. A detail is optional if no traced
// figure would be wrong without it.
var detailCodecs = []detailCodec{
	codecOf(1, startFields),
	codecOf(2, callFields),
	codecOf(3, typeFields),
	codecOf(4, func(*coder, *events.Deep) {}),
	codecOf(5, processFields),
	codecOf(6, deviceFields),
	codecOf(7, gapFields),
	codecOf(8, failureFields),
	codecOf(9|optional, stackFields),
	codecOf(10|optional, func(c *coder, d *events.DriverSample) { list(c, &d.Uses, sized(driverUseFields)) }),
	codecOf(11|optional, func(c *coder, d *events.Survivors) { list(c, &d.Children, sized(survivorFields)) }),
	codecOf(12|optional, imageFields),
	codecOf(13|optional, func(c *coder, d *events.Libraries) { list(c, &d.Paths, text) }),
}

func startFields(c *coder, d *events.Start) {
	instant(c, &d.Time)
	text(c, &d.Host)
	text(c, &d.Version)
	flag(c, &d.Stacks)
	flag(c, &d.Heap)
}

func callFields(c *coder, d *events.Call) {
	number(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.API)
}

func typeFields(c *coder, d *events.Type) {
	number(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.API)
	number(c, &d.Role)
	flag(c, &d.Deep)
}

func processFields(c *coder, d *events.Process) {
	number(c, &d.PID)
	number(c, &d.NSPID)
	number(c, &d.PPID)
	instant(c, &d.Started)
	text(c, &d.Name)
	list(c, &d.Command, text)
	text(c, &d.User)
	maybe(c, &d.Container, sized(containerFields))
	flag(c, &d.Launched)
	flag(c, &d.Bystander)
}

func containerFields(c *coder, d *events.Container) {
	text(c, &d.ID)
	text(c, &d.Name)
	text(c, &d.Pod)
	text(c, &d.Namespace)
}

func deviceFields(c *coder, d *events.Device) {
	number(c, &d.ID)
	text(c, &d.Key)
	text(c, &d.Name)
	number(c, &d.TotalBytes)
}

func gapFields(c *coder, d *events.Gap) {
	text(c, &d.Kind)
	number(c, &d.Count)
	text(c, &d.Detail)
}

func failureFields(c *coder, d *events.Failure) {
	text(c, &d.Error)
	flag(c, &d.OutOfMemory)
}

func stackFields(c *coder, d *events.Stack) {
	number(c, &d.ID)
	list(c, &d.Frames, sized(frameFields))
	flag(c, &d.Truncated)
	text(c, &d.Note)
}

func frameFields(c *coder, d *events.Frame) {
	text(c, &d.Function)
	text(c, &d.File)
	number(c, &d.Line)
	text(c, &d.Module)
	text(c, &d.BuildID)
	number(c, &d.Offset)
	flag(c, &d.Python)
}

func driverUseFields(c *coder, d *events.DriverUse) {
	number(c, &d.Process)
	number(c, &d.Device)
	number(c, &d.Bytes)
	flag(c, &d.Unknown)
}

func survivorFields(c *coder, d *events.Survivor) {
	number(c, &d.PID)
	text(c, &d.Name)
}

func imageFields(c *coder, d *events.Image) {
	number(c, &d.Type)
	number(c, &d.ChannelOrder)
	number(c, &d.ChannelType)
	number(c, &d.MipLevels)
	number(c, &d.Width)
	number(c, &d.Height)
	number(c, &d.Depth)
	number(c, &d.ArraySize)
}

// encode writes a detail, which is all that the coder then holds.
func (c *coder) encode(detail events.Detail) error {
	for _, codec := range detailCodecs {
		if !codec.write(c, detail) {
			continue
		}
		if len(c.data) > maxDetailBytes {
			return fmt.Errorf("record a %T of %d bytes: the limit is %d", detail, len(c.data), maxDetailBytes)
		}
		return nil
	}
	return fmt.Errorf("record a %T: the format has no place for it", detail)
}

// detailDecoder shares small details that repeat, such as those of failing calls.
type detailDecoder struct{ seen map[string]events.Detail }

const (
	sharedDetailBytes = 96
	sharedDetails     = 1024
)

// decode returns nil for an optional detail that it does not know.
func (d *detailDecoder) decode(data []byte) (events.Detail, error) {
	if len(data) > sharedDetailBytes {
		return decodeDetail(data)
	}
	if detail, ok := d.seen[string(data)]; ok {
		return detail, nil
	}
	detail, err := decodeDetail(data)
	if err != nil {
		return nil, err
	}
	if d.seen == nil || len(d.seen) == sharedDetails {
		d.seen = map[string]events.Detail{}
	}
	d.seen[string(data)] = detail
	return detail, nil
}

func decodeDetail(data []byte) (events.Detail, error) {
	if len(data) == 0 || len(data) > maxDetailBytes {
		return nil, errMalformed
	}
	for _, codec := range detailCodecs {
		if codec.kind == data[0] {
			c := coder{cursor: cursor{data: data[1:]}, reading: true}
			if detail := codec.read(&c); !c.bad {
				return detail, nil
			}
			return nil, errMalformed
		}
	}
	if data[0]&optional == 0 {
		return nil, fmt.Errorf("%w (it has an essential detail of kind %d)", ErrNewer, data[0])
	}
	return nil, nil
}
