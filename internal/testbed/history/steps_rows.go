package history

// Both refer to a table's row as r.
const (
	someRows    = ` WHERE abs(hashtext(r::text)) % 3 = {0 | 1 | 2}`
	numberOfRow = `abs(hashtext(r::text)) % 400`
)

const insertInto = `INSERT INTO {table} {({fullRow}) SELECT {fullRow.values of g} | ({shortRow}) SELECT {shortRow.values of g}}
	FROM generate_series({number}, {number} + {0 | 3 | 9}) g{ ON CONFLICT DO NOTHING | }`

var insertRows = write("insert", insertInto)

// Checks forbid negative numbers, which no foreign key finds either. So the writes of -1, of NULL and of one value
// to many rows are accepted only where a constraint has gone, or has not come yet.
var writes = []step{
	insertRows,
	insertRows,
	insertRows,
	write("update", `UPDATE {table} r SET {plain} = {plain.value of `+numberOfRow+`}`+someRows),
	write("update a key", `UPDATE {table} r SET {integer} = {integer} + {1 | 100 | 400}`+someRows),
	write("write one value", `UPDATE {table} r SET {plain} = {plain.value of {number}}`+someRows),
	write("write NULL", `UPDATE {table} r SET {plain} = NULL`+someRows),
	write("write -1", `UPDATE {table} r SET {amount} = -1`+someRows),
	write("write the default", `UPDATE {defaulted.table} r SET {defaulted} = DEFAULT`+someRows),
	write("delete", `DELETE FROM {table} r`+someRows),
	write("draw from a sequence", `SELECT nextval({'sequence})`),
}
