package rowdiff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// detailedRows is how many of the listed rows get their columns.
	detailedRows = 100
	fetchRows    = 10_000
	// Of a long value, fetchedLength characters are read, and shownLength around the first difference are kept.
	fetchedLength = 4096
	shownLength   = 120
	shownBefore   = 20
	hashHexLength = 64
)

// describe gives the rows their keys, sorts them by key, and gives the first their columns.
func (c *comparison) describe(ctx context.Context, rows []Row) error {
	for chunk := range slices.Chunk(rows, fetchRows) {
		if err := c.addKeys(ctx, chunk); err != nil {
			return err
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return slices.CompareFunc(a.Key, b.Key, compareText) })
	return c.addColumns(ctx, rows[:min(len(rows), detailedRows)])
}

// compareText puts integers first, in their own order.
func compareText(a, b string) int {
	x, xErr := strconv.ParseInt(a, 10, 64)
	y, yErr := strconv.ParseInt(b, 10, 64)
	switch {
	case xErr == nil && yErr == nil:
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	case xErr == nil:
		return -1
	case yErr == nil:
		return 1
	}
	return cmp.Compare(a, b)
}

func (r *Row) keySide() int {
	if r.Kind == Extra {
		return target
	}
	return source
}

func (c *comparison) addKeys(ctx context.Context, rows []Row) error {
	var wanted [2][]address
	for _, row := range rows {
		wanted[row.keySide()] = append(wanted[row.keySide()], row.at[row.keySide()])
	}
	found, err := c.fetch(ctx, wanted, func(t *table) string {
		if len(c.key) == 0 {
			return fmt.Sprintf("left(%s::text, %d)", recordOf(t.values), fetchedLength)
		}
		// A target that lacks the constraint can hold a NULL in its key.
		return pg.List(c.key, func(name string) string { return "coalesce(" + textOf(pg.Ident(name)) + ", 'NULL')" })
	})
	for i, row := range rows {
		rows[i].Key = found[row.keySide()][row.at[row.keySide()]]
	}
	return err
}

func (c *comparison) addColumns(ctx context.Context, rows []Row) error {
	var wanted [2][]address
	for _, row := range rows {
		switch side := row.keySide(); {
		case row.Kind == Different:
			wanted[source], wanted[target] = append(wanted[source], row.at[source]), append(wanted[target], row.at[target])
		case c.WholeRows && len(c.key) > 0:
			wanted[side] = append(wanted[side], row.at[side])
		}
	}
	// Each value comes as its hash and its beginning, and NULL as nothing.
	found, err := c.fetch(ctx, wanted, func(t *table) string {
		return pg.List(t.values, func(value string) string {
			return fmt.Sprintf("encode(sha256(textsend(%[1]s)), 'hex') || left(%[1]s, %[2]d)", textOf(value), fetchedLength)
		})
	})
	if err != nil {
		return err
	}
	for i, row := range rows {
		from, to := found[source][row.at[source]], found[target][row.at[target]]
		switch row.Kind {
		case Missing:
			to = make([]string, len(from))
		case Extra:
			from = make([]string, len(to))
		}
		for place := range min(len(from), len(to)) {
			if from[place] != to[place] || row.Kind != Different {
				rows[i].Columns = append(rows[i].Columns,
					Column{Name: c.columns[place], Source: c.shown(from[place], to[place]), Target: c.shown(to[place], from[place])})
			}
		}
	}
	return nil
}

// shown cuts a fetched value down to the part where it begins to differ from the other.
func (c *comparison) shown(fetched, other string) *string {
	if fetched == "" {
		return nil
	}
	text, encoding := fetched[hashHexLength:], c.Jobs.encoding
	own, others := []rune(encoding.Decode(text)), []rune(encoding.Decode(other[min(len(other), hashHexLength):]))
	if len(own) <= shownLength {
		return &text
	}
	same := 0
	for same < min(len(own), len(others)) && own[same] == others[same] {
		same++
	}
	start := max(same-shownBefore, 0)
	end := min(start+shownLength, len(own))
	text = string(own[start:end])
	ellipsis := "..."
	if encoding == charset.UTF8 {
		ellipsis = "…"
	}
	if start > 0 {
		text = ellipsis + text
	}
	if end < len(own) || end == fetchedLength {
		text += ellipsis
	}
	return new(encoding.Encode(text))
}

// fetch selects a list of values from the rows at some addresses.
func (c *comparison) fetch(ctx context.Context, wanted [2][]address, list func(*table) string) ([2]map[address][]string, error) {
	found := [2]map[address][]string{{}, {}}
	err := onBothSides(ctx, func(ctx context.Context, side int) error {
		if len(wanted[side]) == 0 {
			return nil
		}
		t := c.tables[side]
		tids := pg.Literal("{"+pg.List(wanted[side], func(a address) string { return `"` + a.tid + `"` })+"}") + "::tid[]"
		condition := "ctid = ANY (" + tids + ")"
		if t.Partitioned {
			tables := pg.Literal("{"+pg.List(wanted[side], func(a address) string { return a.table })+"}") + "::oid[]"
			condition += " AND (" + addressSQL + ") IN (SELECT * FROM unnest(" + tables + ", " + tids + "))"
		}
		return c.Jobs.run(ctx, side, func(ctx context.Context, conn *pgx.Conn) (int64, error) {
			return 0, t.read(ctx, conn, "SELECT "+addressSQL+", "+list(t)+t.from(condition), func(row [][]byte) error {
				values := make([]string, len(row)-2)
				for i := range values {
					values[i] = string(row[2+i])
				}
				found[side][parseAddress(row)] = values
				return nil
			})
		})
	})
	return found, err
}
