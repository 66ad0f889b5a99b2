package apply

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/internal/change"
)

// encoder lays out rows for the target. Each result is valid until the next call.
type encoder struct {
	values []change.Value
	text   []byte
}

// arrays returns, for each parameter, its column of the rows as a text[] in binary form.
func (e *encoder) arrays(tuples []change.Tuple, parameters []parameter) [][]byte {
	const nullLength = 0xFFFFFFFF
	arrays := make([][]byte, len(parameters))
	for n := range arrays {
		arrays[n] = make([]byte, 0, 20+12*len(tuples))
		// One dimension, may hold NULLs, of text, this long, counted from 1.
		for _, field := range []uint32{1, 1, pgtype.TextOID, uint32(len(tuples)), 1} {
			arrays[n] = binary.BigEndian.AppendUint32(arrays[n], field)
		}
	}
	for _, tuple := range tuples {
		e.values = tuple.Values(e.values)
		for n, parameter := range parameters {
			if value := e.values[parameter.column]; value.Kind == change.Text {
				arrays[n] = append(binary.BigEndian.AppendUint32(arrays[n], uint32(len(value.Data))), value.Data...)
			} else {
				arrays[n] = binary.BigEndian.AppendUint32(arrays[n], nullLength)
			}
		}
	}
	return arrays
}

// copyText returns columns of the rows in COPY's text format.
func (e *encoder) copyText(tuples []change.Tuple, columns []int) []byte {
	text := e.text[:0]
	for _, tuple := range tuples {
		e.values = tuple.Values(e.values)
		for _, column := range columns {
			if value := e.values[column]; value.Kind == change.Text {
				text = appendEscaped(text, value.Data)
			} else {
				text = append(text, `\N`...)
			}
			text = append(text, '\t')
		}
		text[len(text)-1] = '\n'
	}
	e.text = text
	return text
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(text, data []byte) []byte {
	start := 0
	for i, char := range data {
		if escape := copyEscapes[char]; escape != 0 {
			text, start = append(append(text, data[start:i]...), '\\', escape), i+1
		}
	}
	return append(text, data[start:]...)
}
