package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// resolveWindow is how many changes are tried together while looking for conflicts.
const resolveWindow = 200

// writeResolving writes changes in order, settling each conflict in the source's favour.
func (w *writer) writeResolving(ctx context.Context, changes []change.Change) error {
	for window := range slices.Chunk(changes, resolveWindow) {
		rejected, err := w.attempt(ctx, func() error { return w.writeOrdered(ctx, window) })
		for i := 0; rejected != nil && err == nil && i < len(window); i++ {
			err = w.resolve(ctx, window[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolve writes one change, clearing its way one obstacle at a time.
func (w *writer) resolve(ctx context.Context, original change.Change) error {
	for c := original; ; {
		rejected, err := w.attempt(ctx, func() error { return w.writeOrdered(ctx, []change.Change{c}) })
		if rejected == nil {
			return err
		}
		var records []origin.Conflict
		server, _ := errors.AsType[*pgconn.PgError](rejected.err)
		missing := rejected.err == nil && rejected.rows == 0
		switch {
		case missing && c.Op == change.Delete:
			return w.record(ctx, w.recordOf(&original, origin.AlreadyGone, ""))
		case missing:
			records = append(records, w.recordOf(&original, origin.Inserted, ""))
			c, err = w.asInsert(ctx, c)
		case server != nil && server.Code == pgerrcode.UniqueViolation:
			var evicted [][][]byte
			evicted, err = w.evict(ctx, &c, server)
			for _, row := range evicted {
				records = append(records, w.recordOf(&original, origin.Overwritten, string(row[0])))
			}
		}
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return w.conflict(rejected)
		}
		if err := w.record(ctx, records...); err != nil {
			return err
		}
	}
}

// asInsert turns the update of a missing row into the insert of its result.
func (w *writer) asInsert(ctx context.Context, update change.Change) (insert change.Change, err error) {
	insert = change.Change{Op: change.Insert, Commit: update.Commit, Relation: update.Relation}
	values := update.New.Values(nil)
	if update.Relation.FullIdentity && update.Old != nil {
		change.FillUnchanged(values, update.Old.Values(nil))
	}
	if insert.New = change.NewTuple(values); change.Incomplete(values) {
		insert.New, err = w.complete(ctx, update.Relation, values)
	}
	return insert, err
}

// evict deletes the rows that hold the new row's place in the violated index, and returns them as text.
func (w *writer) evict(ctx context.Context, c *change.Change, violation *pgconn.PgError) ([][][]byte, error) {
	p := w.plans[c.Relation]
	var (
		table, predicate     string
		expressions, columns []string
		nullsCollide         bool
	)
	// The index may be a partition's. One of any other table was violated by a trigger, and is left alone.
	err := w.conn.QueryRow(ctx, `SELECT i.indrelid::regclass::text, coalesce(pg_get_expr(i.indpred, i.indrelid), 'true'),
			array_agg(pg_get_indexdef(i.indexrelid, k, false) ORDER BY k), array_agg(coalesce(a.attname::text, '') ORDER BY k),
			bool_or(to_jsonb(i) ->> 'indnullsnotdistinct' IS NOT DISTINCT FROM 'true')
		FROM pg_catalog.pg_index i CROSS JOIN generate_series(1, i.indnkeyatts) AS k
		LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k - 1]
		WHERE i.indexrelid = to_regclass($1) AND (i.indrelid = $2 OR $2 IN (SELECT relid::oid FROM pg_partition_ancestors(i.indrelid)))
		GROUP BY 1, 2`, pg.Name{Schema: violation.SchemaName, Name: violation.ConstraintName}.Quoted(), p.table.OID,
	).Scan(&table, &predicate, &expressions, &columns, &nullsCollide)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	s, r := &statement{}, row{after: c.New.Values(nil)}
	known := func(name string) bool { return p.place(name) >= 0 && r.after[p.place(name)].Kind != change.Unchanged }
	incoming := pg.List(p.table.Columns, func(column catalog.Column) string {
		value := "NULL::" + column.BaseType
		if known(column.Name) {
			value = s.bind(false, p.place(column.Name), column.BaseType)
		}
		return value + " AS " + pg.Ident(column.Name)
	})
	terms := []string{predicate}
	for i, expression := range expressions {
		wanted := "(SELECT " + expression + " FROM incoming)"
		term := expression + " = " + wanted
		if column := p.table.Column(columns[i]); column != nil {
			term = column.Of("t") + " " + column.Equals + " " + wanted
			if nullsCollide && known(column.Name) {
				term += fmt.Sprintf(" OR num_nulls(%s, %s) = 2", expression, wanted)
			}
		}
		terms = append(terms, term)
	}
	sql := fmt.Sprintf("WITH incoming AS (SELECT %s) DELETE FROM ONLY %s AS t WHERE (%s) RETURNING ROW(t.*)::text",
		incoming, table, strings.Join(terms, ") AND ("))
	result := w.conn.PgConn().ExecParams(ctx, sql, w.arguments(s, r), nil, nil, nil).Read()
	return result.Rows, result.Err
}
