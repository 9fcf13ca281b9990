package recording

import (
	"encoding/binary"
	"slices"
	"time"
)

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

// coder writes or reads the fields of a detail, so that one function describes
// both directions. Writing never changes the detail, which others may be reading.
type coder struct {
	cursor
	reading bool
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func number[T integer](c *coder, field *T) {
	if c.reading {
		*field = T(c.uvarint())
	} else {
		c.data = binary.AppendUvarint(c.data, uint64(*field))
	}
}

func text[T ~string](c *coder, field *T) {
	if c.reading {
		*field = T(c.take(c.uvarint()))
	} else {
		c.data = append(binary.AppendUvarint(c.data, uint64(len(*field))), *field...)
	}
}

func flag(c *coder, field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	if number(c, &bit); c.reading {
		*field = bit != 0
	}
}

func instant(c *coder, field *time.Time) {
	seconds, nanoseconds := field.Unix(), field.Nanosecond()
	number(c, &seconds)
	if number(c, &nanoseconds); c.reading {
		*field = time.Unix(seconds, int64(nanoseconds)).UTC()
		c.bad = c.bad || field.Year() < 1 || field.Year() > 9000 // RFC 3339 must be able to write what follows
	}
}

// list grows only as elements are read, so a false count takes no memory.
func list[T any](c *coder, field *[]T, element func(*coder, *T)) {
	count := uint64(len(*field))
	number(c, &count)
	for i := uint64(0); i < count && !c.bad; i++ {
		if c.reading {
			*field = append(*field, *new(T))
		}
		element(c, &(*field)[i])
	}
}

// sized puts a length before a structure, so that later releases can add fields.
func sized[T any](fields func(*coder, *T)) func(*coder, *T) {
	return func(c *coder, value *T) {
		if !c.reading {
			start := len(c.data)
			fields(c, value)
			c.data = slices.Insert(c.data, start, binary.AppendUvarint(nil, uint64(len(c.data)-start))...)
			return
		}
		inner := c.take(c.uvarint())
		outer := c.cursor
		c.cursor = cursor{data: inner}
		fields(c, value)
		outer.bad = outer.bad || c.bad
		c.cursor = outer
	}
}

func maybe[T any](c *coder, field **T, element func(*coder, *T)) {
	present := *field != nil
	if flag(c, &present); present {
		if c.reading {
			*field = new(T)
		}
		element(c, *field)
	}
}
