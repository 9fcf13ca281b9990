// Package wire reads and writes the wire format of Protocol Buffers from one
// description: a function that names each field's number and variable serves
// both ways, so they cannot drift apart.
//
// Fields are named, and lie in the data, in ascending order. Zero values are left
// out, and a reader skips the fields that it does not name.
package wire

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Number is a field's number.
type Number = protowire.Number

// Codec either reads or writes. After an error it reads nothing more.
type Codec struct {
	data    []byte // written so far, or left of the message being read
	reading bool
	err     error
}

// Encode writes what describe names, and changes none of it.
func Encode(describe func(*Codec)) []byte { return Append(nil, describe) }

// Append is Encode onto the end of data.
func Append(data []byte, describe func(*Codec)) []byte {
	c := Codec{data: data}
	describe(&c)
	return c.data
}

// Decode fills the variables that describe names, which should be zero.
func Decode(data []byte, describe func(*Codec)) error {
	c := Codec{data: data, reading: true}
	describe(&c)
	c.skipTo(protowire.MaxValidNumber)
	return c.err
}

// Reading tells Decode from Encode.
func (c *Codec) Reading() bool { return c.reading }

// Fail ends the reading with an error, unless there is one already.
func (c *Codec) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Require ends the reading if what was read is not valid. It reports whether the
// caller may use it.
func (c *Codec) Require(valid bool, what string) bool {
	if c.reading && !valid {
		c.Fail(fmt.Errorf("invalid %s", what))
	}
	return c.err == nil
}

func (c *Codec) advance(length int) {
	if length < 0 {
		c.Fail(errors.New("truncated or malformed field"))
		return
	}
	c.data = c.data[length:]
}

// skipTo consumes the fields before n, and n's tag if that comes next.
func (c *Codec) skipTo(n Number) (kind protowire.Type, found bool) {
	for len(c.data) > 0 && c.err == nil {
		number, kind, length := protowire.ConsumeTag(c.data)
		if number > n {
			break
		}
		if c.advance(length); number == n {
			return kind, true
		}
		if c.Require(kind != protowire.StartGroupType, "group") {
			c.advance(protowire.ConsumeFieldValue(number, kind, c.data))
		}
	}
	return 0, false
}

func (c *Codec) seek(n Number, want protowire.Type) bool {
	kind, found := c.skipTo(n)
	return found && c.Require(kind == want, "type of field")
}

func (c *Codec) varint(n Number, value uint64) uint64 {
	switch {
	case !c.reading && value != 0:
		c.data = protowire.AppendVarint(protowire.AppendTag(c.data, n, protowire.VarintType), value)
	case c.reading && c.seek(n, protowire.VarintType):
		var length int
		value, length = protowire.ConsumeVarint(c.data)
		c.advance(length)
	}
	return value
}

// Uint is a uint64 field.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, n Number, v *T) {
	if value := c.varint(n, uint64(*v)); c.reading && c.Require(uint64(T(value)) == value, "number") {
		*v = T(value)
	}
}

// Int is an sint64 field.
func Int[T ~int | ~int32 | ~int64](c *Codec, n Number, v *T) {
	value := protowire.DecodeZigZag(c.varint(n, protowire.EncodeZigZag(int64(*v))))
	if c.reading && c.Require(int64(T(value)) == value, "number") {
		*v = T(value)
	}
}

// Bool is a bool field.
func Bool(c *Codec, n Number, v *bool) {
	if value := c.varint(n, protowire.EncodeBool(*v)); c.reading {
		*v = value != 0
	}
}

// String is a bytes field: the text need not be valid UTF-8.
func String[T ~string](c *Codec, n Number, v *T) {
	switch {
	case !c.reading && *v != "":
		c.data = protowire.AppendString(protowire.AppendTag(c.data, n, protowire.BytesType), string(*v))
	case c.reading && c.seek(n, protowire.BytesType):
		text, length := protowire.ConsumeBytes(c.data)
		c.advance(length)
		*v = T(text)
	}
}

// Message is an embedded message, whose fields describe names. When reading, it
// calls describe only if the message is there, and reports whether it was.
func (c *Codec) Message(n Number, describe func()) bool {
	if !c.reading {
		c.data = append(protowire.AppendTag(c.data, n, protowire.BytesType), 0)
		start := len(c.data)
		describe()
		var room [10]byte
		length := protowire.AppendVarint(room[:0], uint64(len(c.data)-start))
		c.data = slices.Replace(c.data, start-1, start, length...)
		return true
	}
	if !c.seek(n, protowire.BytesType) {
		return false
	}
	body, length := protowire.ConsumeBytes(c.data)
	c.advance(length)
	rest := c.data
	c.data = body
	describe()
	c.data = rest
	return c.err == nil
}

// Each is a repeated message. Writing visits each of items; reading visits a new
// one for each in the data, and hands it to add, which checks and keeps it.
func Each[T any](c *Codec, n Number, items []T, describe func(*T), add func(T)) {
	if !c.reading {
		for i := range items {
			c.Message(n, func() { describe(&items[i]) })
		}
		return
	}
	for item, zero := new(T), *new(T); c.Message(n, func() { describe(item) }); *item = zero {
		add(*item)
	}
}

// List is Each for a plain slice of at most limit items.
func List[T any](c *Codec, n Number, list *[]T, limit int, describe func(*T)) {
	Each(c, n, *list, describe, func(item T) {
		if c.Require(len(*list) < limit, "length of a list") {
			*list = append(*list, item)
		}
	})
}

// Strings is a List of messages whose field 1 is the text.
func Strings(c *Codec, n Number, list *[]string, limit int) {
	List(c, n, list, limit, func(text *string) { String(c, 1, text) })
}

// Maybe is a message that is absent where the pointer is nil.
func Maybe[T any](c *Codec, n Number, v **T, describe func(*T)) {
	if !c.reading && *v == nil {
		return
	}
	c.Message(n, func() {
		if c.reading {
			*v = new(T)
		}
		describe(*v)
	})
}

// IsDate reports whether RFC 3339 can write a time, and any of a trace that starts then.
func IsDate(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9000 }

// Date is a message of seconds and nanoseconds since 1970.
func Date(c *Codec, n Number, t *time.Time) {
	c.Message(n, func() {
		var seconds, nanoseconds int64
		if !c.reading {
			seconds, nanoseconds = t.Unix(), int64(t.Nanosecond())
		}
		Int(c, 1, &seconds)
		if Int(c, 2, &nanoseconds); c.reading {
			*t = time.Unix(seconds, nanoseconds).UTC()
			c.Require(IsDate(*t), "date")
		}
	})
}
