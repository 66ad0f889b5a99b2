package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
)

// lookup reads the pages that writing some rows will need: each row's own, and its place in each B-tree that gets an entry.
type lookup struct {
	plan *plan
	// statements are by whether their arrays are typed.
	statements map[bool]*statement
}

// lookupFor returns nil if there is no index to go by.
func (w *writer) lookupFor(ctx context.Context, p *plan, op change.Op) (*lookup, error) {
	if op != change.Insert && !p.foldable {
		return nil, nil
	}
	var indexes [][]int
	for _, index := range p.table.Indexes {
		columns := p.places(index.Columns)
		// Only a unique index is sure to tell the partition.
		direct := !index.OwnOrder && !slices.Contains(columns, -1) && (index.Unique || !p.table.Partitioned)
		if direct && (op == change.Insert || (op == change.Update && !slices.Equal(columns, p.key))) {
			indexes = append(indexes, columns)
		}
	}
	if op == change.Update && len(indexes) > 0 {
		inPlace, err := w.mostlyHeapOnly(ctx, p)
		if err != nil {
			return nil, err
		}
		if inPlace {
			indexes = nil
		}
	}
	if op == change.Insert && len(indexes) == 0 {
		return nil, nil
	}
	return &lookup{p, map[bool]*statement{true: p.lookupStatement(op, indexes, true), false: p.lookupStatement(op, indexes, false)}}, nil
}

// mostlyHeapOnly reports whether most of the table's updates have been HOT, and so left its indexes alone.
func (w *writer) mostlyHeapOnly(ctx context.Context, p *plan) (most bool, err error) {
	if err := w.flush(); err != nil {
		return false, err
	}
	err = w.conn.QueryRow(ctx, `SELECT 2 * sum(pg_stat_get_tuples_hot_updated(oid) + pg_stat_get_xact_tuples_hot_updated(oid))
			> sum(pg_stat_get_tuples_updated(oid) + pg_stat_get_xact_tuples_updated(oid))
		FROM (SELECT $1::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = $1) AS family(oid)`, p.table.OID).Scan(&most)
	return most, err
}

func (p *plan) lookupStatement(op change.Op, indexes [][]int, typed bool) *statement {
	b := &setBuilder{plan: p, typed: typed}
	probe := func(selected string, before bool, columns []int) string {
		terms := make([]string, len(columns))
		for n, i := range columns {
			terms[n] = p.columns[i].Of("t") + " " + p.columns[i].Equals + " " + b.element(before, i)
		}
		return fmt.Sprintf("(SELECT %s FROM %s AS t WHERE %s LIMIT 1)", selected, p.table.Only(), strings.Join(terms, " AND "))
	}
	var probes []string
	if op != change.Insert {
		// No index holds ctid, so the row's page is read too.
		probes = append(probes, probe("t.ctid", true, p.key))
	}
	for _, columns := range indexes {
		probes = append(probes, probe("1", false, columns))
	}
	b.sql = "EXPLAIN (ANALYZE, BUFFERS, TIMING off, FORMAT json) SELECT " + strings.Join(probes, ", ") + " FROM " + b.from()
	return &b.statement
}

// run reports whether the lookups waited for the disk. It is safe for concurrent use.
func (l *lookup) run(ctx context.Context, conn *pgx.Conn, rows []netRow) (slow bool, err error) {
	s, arrays := new(encoder).bind(l.plan, rows, func(typed bool) *statement { return l.statements[typed] })
	result := conn.PgConn().ExecParams(ctx, s.sql, arrays, nil, allBinary, nil).Read()
	if result.Err != nil {
		return false, result.Err
	}
	var costs [1]lookupCost
	if err := json.Unmarshal(result.Rows[0][0], &costs); err != nil {
		return false, err
	}
	return costs[0].waitedForDisk(len(rows)), nil
}

// lookupCost is what EXPLAIN says of a lookup.
type lookupCost struct {
	Plan struct {
		Hits  int `json:"Shared Hit Blocks"`
		Reads int `json:"Shared Read Blocks"`
	}
	Milliseconds float64 `json:"Execution Time"`
}

const (
	// A page in shared buffers takes at most hitTime. One in the kernel's cache, which needs no reading ahead, takes well under diskTime.
	hitTime, diskTime = time.Microsecond, 30 * time.Microsecond
	// rowsPerMiss is how rare misses may be and still matter.
	rowsPerMiss = 8
)

func (c lookupCost) waitedForDisk(rows int) bool {
	waited := time.Duration(c.Milliseconds*float64(time.Millisecond)) - time.Duration(c.Plan.Hits)*hitTime
	return c.Plan.Reads*rowsPerMiss >= rows && waited >= time.Duration(c.Plan.Reads)*diskTime
}
