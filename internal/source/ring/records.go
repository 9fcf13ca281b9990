package ring

import "encoding/binary"

// WordBytes is the size of the length that precedes a record in our own memory. Records are
// padded to a multiple of it, which keeps them aligned.
const WordBytes = 8

// Append adds a record that needs no padding.
func Append(records, record []byte) []byte {
	return append(binary.NativeEndian.AppendUint64(records, uint64(len(record))), record...)
}

// Next splits off the first record.
func Next(records []byte) (record, rest []byte) {
	end := WordBytes + binary.NativeEndian.Uint64(records)
	return records[WordBytes:end], records[(end+WordBytes-1)&^(WordBytes-1):]
}
