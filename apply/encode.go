package apply

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/apply/internal/transcode"
	"github.com/pgratchet/pgratchet/internal/change"
)

const nullLength = 0xFFFFFFFF

// encoder lays out rows for the target. Each result is valid until the next call.
type encoder struct {
	values, before []change.Value
	buffers        [][]byte
}

// appendField appends a value in binary form, after its length.
func appendField(out []byte, value change.Value, convert transcode.Func) (_ []byte, ok bool) {
	out = binary.BigEndian.AppendUint32(out, nullLength)
	if value.Kind != change.Text {
		return out, true
	}
	start := len(out)
	out, ok = convert(out, value.Data)
	binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out, ok
}

// elementType is the type in which a column's values are sent in an array.
type elementType struct {
	name    string
	oid     uint32
	convert transcode.Func
}

// elementType is the column's own base type if typed is set and its values can be converted here. Otherwise it is text.
func (p *plan) elementType(column int, typed bool) elementType {
	if typed && p.toBinary[column] != nil {
		return elementType{p.columns[column].BaseType, p.columns[column].BaseOID, p.toBinary[column]}
	}
	if p.toText[column] != nil {
		return elementType{"pg_catalog.text", pgtype.TextOID, p.toText[column]}
	}
	return elementType{"pg_catalog.text", pgtype.TextOID, transcode.Verbatim}
}

// text returns a value as it is to be sent, or nil for NULL.
func (p *plan) text(column int, value change.Value) []byte {
	if p.toText[column] == nil || len(value.Data) == 0 {
		return value.Data
	}
	text, _ := p.toText[column](nil, value.Data)
	return text
}

// bind returns a statement for the rows, and its arguments. If a value cannot be converted to its own type, all are sent as text.
func (e *encoder) bind(p *plan, rows []netRow, statementFor func(typed bool) *statement) (*statement, [][]byte) {
	for typed := true; ; typed = false {
		s := statementFor(typed)
		if arrays, ok := e.arrays(p, rows, s.parameters, typed); ok {
			return s, arrays
		}
	}
}

// arrays returns, for each parameter, its column of the rows as an array in binary form.
// It reports false if a value cannot be converted, which only happens with typed.
func (e *encoder) arrays(p *plan, rows []netRow, parameters []parameter, typed bool) (_ [][]byte, ok bool) {
	for len(e.buffers) < len(parameters) {
		e.buffers = append(e.buffers, nil)
	}
	arrays, converters := e.buffers[:len(parameters)], make([]transcode.Func, len(parameters))
	for n, parameter := range parameters {
		element := p.elementType(parameter.column, typed)
		converters[n] = element.convert
		arrays[n] = arrays[n][:0]
		// One dimension, may hold NULLs, of this type, this long, counted from 1.
		for _, field := range []uint32{1, 1, element.oid, uint32(len(rows)), 1} {
			arrays[n] = binary.BigEndian.AppendUint32(arrays[n], field)
		}
	}
	for _, r := range rows {
		e.before, e.values = r.before.Values(e.before), r.after.Values(e.values)
		for n, parameter := range parameters {
			values := e.values
			if parameter.before {
				values = e.before
			}
			arrays[n], ok = appendField(arrays[n], values[parameter.column], converters[n])
			if !ok {
				return nil, false
			}
		}
	}
	return arrays, true
}

// binaryCopyHeader is the signature, no flags, and no extension.
const binaryCopyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// binaryRow appends a row in COPY's binary format, unless a value cannot be converted.
func (e *encoder) binaryRow(out []byte, p *plan, tuple change.Tuple) (_ []byte, ok bool) {
	e.values = tuple.Values(e.values)
	row := binary.BigEndian.AppendUint16(out, uint16(len(p.written)))
	for _, column := range p.written {
		row, ok = appendField(row, e.values[column], p.toBinary[column])
		if !ok {
			return out, false
		}
	}
	return row, true
}

// textRow appends a row in COPY's text format.
func (e *encoder) textRow(out []byte, p *plan, tuple change.Tuple) (_ []byte, ok bool) {
	e.values = tuple.Values(e.values)
	for _, column := range p.written {
		value := e.values[column]
		if value.Kind == change.Text {
			out = appendEscaped(out, p.text(column, value))
		} else {
			out = append(out, `\N`...)
		}
		out = append(out, '\t')
	}
	out[len(out)-1] = '\n'
	return out, true
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(text, data []byte) []byte {
	start := 0
	for i, char := range data {
		if copyEscapes[char] != 0 {
			text = append(text, data[start:i]...)
			text = append(text, '\\', copyEscapes[char])
			start = i + 1
		}
	}
	return append(text, data[start:]...)
}
