package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// randomType is a column type, and SQL that makes a distinct value of it from the integer #.
type randomType struct{ name, value string }

var (
	randomKeyTypes = []randomType{
		{"int", "#"}, {"text", `E'k\\\t' || #`}, {"numeric", "# / 4.0"}, {"uuid", "md5((#)::text)::uuid"},
		{"int[]", "ARRAY[#, NULL]"}, {"char(9)", "(#)::text"}, {"date", "date '2000-01-01' + (#)"},
	}
	randomValueTypes = append([]randomType{
		{"json", `json_build_object('a', #, 'b', E'\n')`}, {"float8", "1 / (# + 0.3)::float8"}, {"point", "point(#, 0.1)"},
		{"bytea", "int4send(#)"}, {"interval", "(#) * interval '-1 day 1 second'"}, {"text", "repeat('x', (#) % 2)"},
	}, randomKeyTypes...)
)

func (r randomType) of(integer string) string {
	return "(" + strings.ReplaceAll(r.value, "#", integer) + ")::" + r.name
}

// randomTable has the columns n, from which its key k is made, big, and c0 and so on.
type randomTable struct {
	name    string
	key     randomType
	columns []randomType
}

// randomWorkload makes a schema and transactions on it. The same seed gives the same SQL.
type randomWorkload struct {
	*rand.Rand
	tables []randomTable
}

// randomKeys is few enough that changes keep meeting on the same rows.
const randomKeys = 300

func pickOne[T string | int64 | randomType | randomTable](w *randomWorkload, choices ...T) T {
	return choices[w.IntN(len(choices))]
}

func (w *randomWorkload) schema() (sql string) {
	for i := range 4 {
		table := randomTable{name: fmt.Sprint("t", i), key: pickOne(w, randomKeyTypes...)}
		columns := "n int NOT NULL, k " + table.key.name + " NOT NULL, big text"
		for c := range 1 + w.IntN(3) {
			table.columns = append(table.columns, pickOne(w, randomValueTypes...))
			columns += fmt.Sprintf(", c%d %s", c, table.columns[c].name)
		}
		columns += pickOne(w, "", ", id serial", ", id int GENERATED ALWAYS AS IDENTITY", ", twice int GENERATED ALWAYS AS (n * 2) STORED")
		sql += strings.NewReplacer("@", table.name, "#", columns).Replace(pickOne(w,
			"CREATE TABLE @ (#, PRIMARY KEY (k));",
			"CREATE TABLE @ (#, PRIMARY KEY (k), UNIQUE (n));",
			"CREATE TABLE @ (#, CONSTRAINT @_key UNIQUE (n, k)); ALTER TABLE @ REPLICA IDENTITY USING INDEX @_key;",
			"CREATE TABLE @ (#, PRIMARY KEY (k)); ALTER TABLE @ REPLICA IDENTITY FULL;",
			"CREATE TABLE @ (#); ALTER TABLE @ REPLICA IDENTITY FULL;",
			`CREATE TABLE @ (#, PRIMARY KEY (k, n)) PARTITION BY RANGE (n);
				CREATE TABLE @_low PARTITION OF @ FOR VALUES FROM (0) TO (150); CREATE TABLE @_high PARTITION OF @ DEFAULT;`,
		) + "ALTER TABLE @ ALTER big SET STORAGE EXTERNAL;\n")
		w.tables = append(w.tables, table)
	}
	return sql
}

func (w *randomWorkload) transaction() (sql string) {
	for range 1 + w.IntN(6) {
		statement := w.statement(pickOne(w, w.tables...))
		if w.IntN(12) == 0 {
			statement = "SAVEPOINT s; " + statement + "; ROLLBACK TO s"
		}
		sql += statement + ";\n"
	}
	return sql
}

func (w *randomWorkload) statement(table randomTable) string {
	first := w.IntN(randomKeys)
	last := first + int(pickOne[int64](w, 0, 5, 150))
	where, salt := fmt.Sprintf(" WHERE n BETWEEN %d AND %d", first, last), fmt.Sprint("n + ", w.IntN(1000))
	big := "CASE WHEN (" + salt + ") % 5 = 0 THEN repeat(md5((" + salt + ")::text), 70) END"
	value := func(column randomType) string {
		return "CASE WHEN (" + salt + ") % 7 > 0 THEN " + column.of(salt) + " END"
	}
	switch choice := w.IntN(40); {
	case choice < 16:
		names, values := "n, k, big", "n, "+table.key.of("n")+", "+big
		for c, column := range table.columns {
			names, values = fmt.Sprint(names, ", c", c), values+", "+value(column)
		}
		return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM generate_series(%d, %d) n ON CONFLICT DO NOTHING", table.name, names, values, first, last)
	case choice < 26:
		c := w.IntN(len(table.columns))
		return fmt.Sprintf("UPDATE %s SET c%d = %s%s", table.name, c, value(table.columns[c]), where)
	case choice < 29:
		return "UPDATE " + table.name + " SET big = " + big + where
	case choice < 33:
		moved := fmt.Sprintf("((n + %d) %% %d)", 1+w.IntN(randomKeys), 2*randomKeys)
		return fmt.Sprintf("UPDATE %s SET n = %s, k = %s%s AND %[2]s NOT IN (SELECT n FROM %[1]s)", table.name, moved, table.key.of(moved), where)
	case choice < 39:
		return "DELETE FROM " + table.name + where
	}
	return "TRUNCATE " + table.name
}
