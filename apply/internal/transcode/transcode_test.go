package transcode_test

import (
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/apply/internal/transcode"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// types holds, for each type, spellings that must be taken and some that must be left to the server.
var types = map[string]struct {
	oid             uint32
	taken, declined []string
}{
	"bool":   {pgtype.BoolOID, []string{"t", "f"}, []string{"true", "", "1"}},
	"int2":   {pgtype.Int2OID, []string{"0", "-32768", "32767"}, []string{"32768", "", "1.0", " 1"}},
	"int4":   {pgtype.Int4OID, []string{"-1", "-2147483648", "2147483647"}, []string{"2147483648", "0x10", "1_000"}},
	"int8":   {pgtype.Int8OID, []string{"-9223372036854775808", "9223372036854775807"}, []string{"9223372036854775808", "-"}},
	"float4": {pgtype.Float4OID, []string{"0", "-0", "0.1", "3.4028235e+38", "1e-45", "16777217"}, []string{"NaN", "Infinity", "1e39", "1e-46"}},
	"float8": {pgtype.Float8OID, []string{"0.30000000000000004", "5e-324", "-1.7976931348623157e+308"}, []string{"-Infinity", "1e-400", "0x1p2"}},
	"numeric": {
		pgtype.NumericOID, []string{"0", "0.000", "-0.01", "10000", "9999.99999", "0.00000001", "-123456789012345678901234567890.1234500"},
		[]string{"NaN", "Infinity", "1e5", ".5", "1.2.3", ""},
	},
	"date": {
		pgtype.DateOID, []string{"2000-01-01", "1999-12-31", "0001-01-01", "9999-12-31", "2024-02-29", "1582-10-10"},
		[]string{"infinity", "0044-03-15 BC", "2023-02-29", "0000-01-01", "10000-01-01", "2024-13-01"},
	},
	"timestamp": {
		pgtype.TimestampOID, []string{"2000-01-01 00:00:00", "1969-12-31 23:59:59.999999", "0001-01-01 12:30:01.5"},
		[]string{"-infinity", "2020-01-01 24:00:00", "2020-01-01 00:00:00+00", "2020-01-01 00:00:00.1234567", "2020-01-01"},
	},
	"timestamptz": {
		pgtype.TimestamptzOID, []string{"2026-03-29 01:30:00+00", "1883-11-18 12:00:00.000001+00"},
		[]string{"2026-03-29 01:30:00", "2026-03-29 01:30:00+01", "0044-03-15 00:00:00+00 BC"},
	},
	"uuid":    {pgtype.UUIDOID, []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, []string{"a0eebc999c0b4ef8bb6d6bb9bd380a11", "g0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	"bytea":   {pgtype.ByteaOID, []string{`\x`, `\x00ff10`}, []string{"00ff", `\x0`, `\000`}},
	"text":    {pgtype.TextOID, []string{"", "a\t\\N\n", "żółw"}, nil},
	"varchar": {pgtype.VarcharOID, []string{"trailing "}, nil},
	"bpchar":  {pgtype.BPCharOID, []string{"padded   "}, nil},
	"json":    {pgtype.JSONOID, []string{`{"b": 1,  "a": 2}`}, nil},
	"jsonb":   {pgtype.JSONBOID, []string{`{"a": [1.50, null]}`}, nil},
}

// TestTheServerReadsBothFormsAlike also damages each spelling at random: whatever is still taken must mean the same.
func TestTheServerReadsBothFormsAlike(t *testing.T) {
	conn := pgtest.NewDatabase(t, pgtest.Target(t)).Connect().PgConn()
	require.NoError(t, conn.Exec(t.Context(), "SET TimeZone = 'America/St_Johns'").Close())
	for name, known := range types {
		t.Run(name, func(t *testing.T) {
			convert, random := transcode.For(known.oid), rand.New(rand.NewPCG(1, uint64(known.oid)))
			same := func(text string) (taken bool) {
				binary, taken := convert([]byte("kept"), []byte(text))
				if taken {
					require.Equal(t, read(t, conn, known.oid, []byte(text), pgx.TextFormatCode),
						read(t, conn, known.oid, binary[len("kept"):], pgx.BinaryFormatCode), "%q", text)
				}
				return taken
			}
			for _, text := range known.taken {
				require.True(t, same(text), "%q", text)
				for range 100 {
					same(damage(random, text))
				}
			}
			for _, text := range known.declined {
				require.False(t, same(text), "%q", text)
			}
		})
	}
}

// read returns the value as the server prints it.
func read(t *testing.T, conn *pgconn.PgConn, oid uint32, value []byte, format int16) string {
	result := conn.ExecParams(t.Context(), "SELECT $1", [][]byte{value}, []uint32{oid}, []int16{format}, nil).Read()
	if result.Err != nil {
		require.False(t, conn.IsClosed(), result.Err)
		return "an error"
	}
	return "=" + string(result.Rows[0][0])
}

func damage(random *rand.Rand, text string) string {
	const alphabet = "001234567899.-+e: x"
	at := random.IntN(len(text) + 1)
	return text[:at] + string(alphabet[random.IntN(len(alphabet))])[:random.IntN(2)] + text[min(at+random.IntN(2), len(text)):]
}

func TestNothingIsAllocated(t *testing.T) {
	out := make([]byte, 0, 1024)
	for name, known := range types {
		convert, text := transcode.For(known.oid), []byte(known.taken[len(known.taken)-1])
		require.Zero(t, testing.AllocsPerRun(10, func() { convert(out, text) }), name)
	}
}
