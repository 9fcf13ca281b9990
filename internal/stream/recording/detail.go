package recording

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// detailCodec carries one type of detail: a byte for its kind, then its message.
type detailCodec struct {
	kind  byte
	write func(data []byte, detail events.Detail) (longer []byte, matched bool)
	read  func(message []byte) (events.Detail, error)
}

type detailOf[T any] interface {
	*T
	events.Detail
}

func codecOf[T any, D detailOf[T]](kind byte, schema func(*wire.Codec, *T)) detailCodec {
	return detailCodec{
		kind: kind,
		write: func(data []byte, detail events.Detail) ([]byte, bool) {
			value, matched := detail.(D)
			if matched {
				data = wire.Append(append(data, kind), func(c *wire.Codec) { schema(c, value) })
			}
			return data, matched
		},
		read: func(message []byte) (events.Detail, error) {
			value := new(T)
			return D(value), wire.Decode(message, func(c *wire.Codec) { schema(c, value) })
		},
	}
}

// A kind is never used again, and those up to 13 are format 1's. A detail is optional
// if no traced figure would be wrong without it.
var detailCodecs = []detailCodec{
	codecOf(21, wire.Start),
	codecOf(22, wire.Call),
	codecOf(23, wire.Type),
	codecOf(24, func(*wire.Codec, *events.Deep) {}),
	codecOf(25, wire.Process),
	codecOf(26, wire.Device),
	codecOf(27, wire.Gap),
	codecOf(28, wire.Failure),
	codecOf(29|optional, wire.Stack),
	codecOf(30|optional, wire.DriverSample),
	codecOf(31|optional, wire.Survivors),
	codecOf(32|optional, wire.Image),
	codecOf(33|optional, wire.Libraries),
	codecOf(34|optional, wire.Totals),
}

// encodeDetail writes a detail into room, which is empty.
func encodeDetail(room []byte, detail events.Detail) ([]byte, error) {
	for _, codec := range detailCodecs {
		data, matched := codec.write(room, detail)
		if !matched {
			continue
		}
		if len(data) > maxDetailBytes {
			return nil, fmt.Errorf("record a %T of %d bytes: the limit is %d", detail, len(data), maxDetailBytes)
		}
		return data, nil
	}
	return nil, fmt.Errorf("record a %T: the format has no place for it", detail)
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
			detail, err := codec.read(data[1:])
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errMalformed, err)
			}
			return detail, nil
		}
	}
	if read := format1Details[data[0]]; read != nil {
		c := cursor{data: data[1:]}
		if detail := read(&c); !c.bad {
			return detail, nil
		}
		return nil, errMalformed
	}
	if data[0]&optional == 0 {
		return nil, fmt.Errorf("%w (it has an essential detail of kind %d)", ErrNewer, data[0])
	}
	return nil, nil
}
