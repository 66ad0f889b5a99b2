package transcode

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	dateLength  = len("2000-01-01")
	clockLength = len(" 00:00:00")
)

// days reads a date of the years 1 to 9999 as days since the epoch.
func days(text []byte) (int64, bool) {
	if len(text) != dateLength || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	// What is no number reads as zero, which no part may be.
	year, _ := digits(text[:4])
	month, _ := digits(text[5:7])
	day, _ := digits(text[8:])
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return (midnight.Unix() - pg.Epoch) / (24 * 60 * 60), year > 0 && month >= 1 && month <= 12 && midnight.Day() == day
}

func date(out, text []byte) ([]byte, bool) {
	count, ok := days(text)
	return binary.BigEndian.AppendUint32(out, uint32(count)), ok
}

func timestamp(out, text []byte) ([]byte, bool) {
	if len(text) < dateLength+clockLength {
		return out, false
	}
	clock, fraction := text[dateLength:dateLength+clockLength], text[dateLength+clockLength:]
	count, ok := days(text[:dateLength])
	for i, limit := range [...]int{24, 60, 60} {
		part, numeric := digits(clock[3*i+1 : 3*i+3])
		count, ok = count*int64(limit)+int64(part), ok && numeric && part < limit && clock[3*i] == " ::"[i]
	}
	padded := [6]byte{'0', '0', '0', '0', '0', '0'}
	if len(fraction) > 0 {
		ok = ok && fraction[0] == '.' && len(fraction) > 1 && copy(padded[:], fraction[1:]) == len(fraction)-1
	}
	microseconds, numeric := digits(padded[:])
	return binary.BigEndian.AppendUint64(out, uint64(count*1_000_000+int64(microseconds))), ok && numeric
}

// timestamptz takes only UTC, in which the source is made to print.
func timestamptz(out, text []byte) ([]byte, bool) {
	text, utc := bytes.CutSuffix(text, []byte("+00"))
	out, ok := timestamp(out, text)
	return out, ok && utc
}
