package transcode

import (
	"bytes"
	"encoding/hex"

	"github.com/jackc/pgx/v5/pgtype"
)

// Func appends a value's binary form to out, or declines.
type Func func(out, text []byte) (_ []byte, ok bool)

// For returns the function for a built-in type, or nil.
func For(oid uint32) Func {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID:
		return Verbatim
	case pgtype.JSONBOID:
		return jsonb
	case pgtype.BoolOID:
		return boolean
	case pgtype.ByteaOID:
		return bytea
	case pgtype.UUIDOID:
		return uuid
	case pgtype.Int2OID:
		return integer(2)
	case pgtype.Int4OID:
		return integer(4)
	case pgtype.Int8OID:
		return integer(8)
	case pgtype.Float4OID:
		return float4
	case pgtype.Float8OID:
		return float8
	case pgtype.NumericOID:
		return numeric
	case pgtype.DateOID:
		return date
	case pgtype.TimestampOID:
		return timestamp
	case pgtype.TimestamptzOID:
		return timestamptz
	}
	return nil
}

// Verbatim serves the types whose two forms are the same: text, and also every enum.
func Verbatim(out, text []byte) ([]byte, bool) { return append(out, text...), true }

func jsonb(out, text []byte) ([]byte, bool) {
	const version = 1
	return append(append(out, version), text...), true
}

func boolean(out, text []byte) ([]byte, bool) {
	if string(text) == "t" {
		return append(out, 1), true
	}
	return append(out, 0), string(text) == "f"
}

func bytea(out, text []byte) ([]byte, bool) {
	digits, prefixed := bytes.CutPrefix(text, []byte(`\x`))
	out, err := hex.AppendDecode(out, digits)
	return out, prefixed && err == nil
}

func uuid(out, text []byte) ([]byte, bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return out, false
	}
	for _, digits := range [][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		if out, err = hex.AppendDecode(out, digits); err != nil {
			return out, false
		}
	}
	return out, true
}
