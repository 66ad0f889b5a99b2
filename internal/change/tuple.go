package change

import (
	"encoding/binary"
	"slices"
)

// Tuple is a row in pgoutput's wire form, already checked to be well formed.
type Tuple []byte

// Kind says what a Value holds.
type Kind byte

// The kinds of value.
const (
	Null Kind = 'n'
	// Unchanged stands for a large value that an update left alone and so did not send.
	Unchanged Kind = 'u'
	Text      Kind = 't'
)

// Value is one column of a row.
type Value struct {
	Kind Kind
	// Data is non-nil exactly when Kind is Text.
	Data []byte
}

// Values splits the tuple into buffer, which it reuses. The values point into the tuple.
func (t Tuple) Values(buffer []Value) []Value {
	buffer = buffer[:0]
	for at := 2; at < len(t); {
		value := Value{Kind: Kind(t[at])}
		at++
		if value.Kind == Text {
			end := at + 4 + int(binary.BigEndian.Uint32(t[at:]))
			value.Data = t[at+4 : end : end]
			at = end
		}
		buffer = append(buffer, value)
	}
	return buffer
}

// NewTuple is the inverse of Values.
func NewTuple(values []Value) Tuple {
	tuple := binary.BigEndian.AppendUint16(nil, uint16(len(values)))
	for _, value := range values {
		tuple = append(tuple, byte(value.Kind))
		if value.Kind == Text {
			tuple = appendSized(tuple, value.Data)
		}
	}
	return tuple
}

// Incomplete reports whether any value was left out as unchanged.
func Incomplete(values []Value) bool {
	return slices.ContainsFunc(values, func(v Value) bool { return v.Kind == Unchanged })
}

// FillUnchanged takes each value that values lacks from an earlier version of the row.
func FillUnchanged(values, earlier []Value) {
	for i := range values {
		if values[i].Kind == Unchanged {
			values[i] = earlier[i]
		}
	}
}

func appendSized(buffer, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(buffer, uint32(len(data))), data...)
}
