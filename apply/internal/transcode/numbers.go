package transcode

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
)

// digits reads an unsigned number that is too short to overflow.
func digits(text []byte) (value int, ok bool) {
	for _, char := range text {
		if char < '0' || char > '9' {
			return 0, false
		}
		value = 10*value + int(char-'0')
	}
	return value, true
}

func integer(size int) Func {
	return func(out, text []byte) ([]byte, bool) {
		value, err := strconv.ParseInt(string(text), 10, 8*size)
		var whole [8]byte
		binary.BigEndian.PutUint64(whole[:], uint64(value))
		return append(out, whole[8-size:]...), err == nil
	}
}

func float4(out, text []byte) ([]byte, bool) {
	value, ok := float(text, 32)
	return binary.BigEndian.AppendUint32(out, math.Float32bits(float32(value))), ok
}

func float8(out, text []byte) ([]byte, bool) {
	value, ok := float(text, 64)
	return binary.BigEndian.AppendUint64(out, math.Float64bits(value)), ok
}

func float(text []byte, bits int) (float64, bool) {
	if len(bytes.TrimLeft(text, "0123456789.e+-")) > 0 {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(text), bits)
	// What underflows to zero here is an error on the server.
	return value, err == nil && (value != 0 || len(text) <= len("-0"))
}

// numeric writes groups of four digits, counted from the decimal point. The server trims those that are zero.
func numeric(out, text []byte) ([]byte, bool) {
	const longest, negative = 1000, 0x4000
	unsigned, minus := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	if len(whole) == 0 || len(text) > longest {
		return out, false
	}
	before, after, sign := (len(whole)+3)/4, (len(fraction)+3)/4, 0
	if minus {
		sign = negative
	}
	for _, field := range [...]int{before + after, before - 1, sign, len(fraction)} {
		out = binary.BigEndian.AppendUint16(out, uint16(field))
	}
	for size := len(whole) - 4*(before-1); len(whole) > 0; whole, size = whole[size:], 4 {
		group, ok := digits(whole[:size])
		if !ok {
			return out, false
		}
		out = binary.BigEndian.AppendUint16(out, uint16(group))
	}
	for len(fraction) > 0 {
		padded := [4]byte{'0', '0', '0', '0'}
		fraction = fraction[copy(padded[:], fraction):]
		group, ok := digits(padded[:])
		if !ok {
			return out, false
		}
		out = binary.BigEndian.AppendUint16(out, uint16(group))
	}
	return out, true
}
