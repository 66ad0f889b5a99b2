package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// ErrVanished says that a table was dropped or renamed after it was read.
var ErrVanished = errors.New("the table was dropped or renamed on the source")

const (
	// largestBatch is how many tables one statement locks, and so keeps from DDL until it commits.
	largestBatch = 128
	// slowestRetry is the longest pause between two attempts at a locked table.
	slowestRetry = 500 * time.Millisecond
)

// PublishTable makes one attempt to add a table to a publication. The connection must not be in a transaction.
// If the table is locked, [pg.Yielded] holds for the error. If its name no longer means its OID, the error is [ErrVanished].
func PublishTable(ctx context.Context, source *pgx.Conn, publication string, table *SentTable) error {
	return adding(source, publication, table).alterOne(ctx, table.Table)
}

// TryPublishing returns the error with which the source would refuse to publish a table with its row filter.
// It fails as [PublishTable] does, and changes nothing.
func TryPublishing(ctx context.Context, source *pgx.Conn, table *SentTable) error {
	const name = "pgratchet_rehearsal"
	return pg.RolledBack(ctx, source, func(tx pgx.Tx) error {
		sql, err := adding(source, name, table).statement(ctx, tx, []*Table{table.Table})
		if err != nil {
			return err
		}
		return pg.QuietScript(ctx, source, pg.LocalYieldingSQL+CreatePublicationSQL(name, nil, false, pg.Major(source))+";"+sql)
	})
}

// UnpublishTable is the opposite of [PublishTable], and fails in the same ways.
func UnpublishTable(ctx context.Context, source *pgx.Conn, publication string, table *Table) error {
	return membership{source: source, publication: publication}.alterOne(ctx, table)
}

// Republish replaces pgratchet's own publications. The second, if there is one, takes the inserts of the tables
// without a replica identity. It waits for tables that are locked, and leaves out those that have been dropped.
// It commits as it goes, so the publications are whole only once it has returned nil.
func Republish(ctx context.Context, source *pgx.Conn, names []string, tables []*SentTable, observer *telemetry.Observer) error {
	// One transaction drops and creates, since a walsender fails on a change from a moment without its publication.
	sql := DropPublicationsSQL(names)
	for i, name := range names {
		sql += ";" + CreatePublicationSQL(name, nil, i > 0, pg.Major(source))
	}
	if err := dropWith(ctx, source, names, sql, observer); err != nil {
		return err
	}
	for i, name := range names {
		var oids []uint32
		for _, table := range tables {
			if table.Keyless == (i > 0) {
				oids = append(oids, table.OID)
			}
		}
		if err := adding(source, name, tables...).alterAll(ctx, oids, 0, observer); err != nil {
			return err
		}
	}
	return nil
}

// Unpublish takes tables out of publications. It waits for those that are locked.
func Unpublish(ctx context.Context, source *pgx.Conn, names []string, oids []uint32, observer *telemetry.Observer) error {
	for _, name := range names {
		removing := membership{source: source, publication: name}
		if err := removing.alterAll(ctx, oids, 0, observer); err != nil {
			return err
		}
	}
	return nil
}

// DropPublications drops those of the publications that exist.
func DropPublications(ctx context.Context, source *pgx.Conn, names []string, observer *telemetry.Observer) error {
	return dropWith(ctx, source, names, DropPublicationsSQL(names), observer)
}

// dropWith runs sql, which drops the publications. That locks no table, but it does lock each row of
// pg_publication_rel, as DROP TABLE does too. So publications too large for the lock table are shrunk first.
func dropWith(ctx context.Context, source *pgx.Conn, names []string, sql string, observer *telemetry.Observer) error {
	locks, err := pg.ReadLockTable(ctx, source)
	if err != nil {
		return err
	}
	for _, name := range names {
		oids, err := pg.Collect(ctx, source, pgx.RowTo[uint32], listedSQL, name)
		if err != nil {
			return err
		}
		removing := membership{source: source, publication: name}
		if err := removing.alterAll(ctx, oids, locks.Share()/len(names), observer); err != nil {
			return err
		}
	}
	waiter := observer.Waiter()
	defer waiter.Set("")
	return await.Poll(ctx, slowestRetry, func() (bool, error) {
		err := pg.WithLockTimeout(ctx, source, pg.SourceLockTimeout, func(pgx.Tx) error { return pg.QuietScript(ctx, source, sql) })
		if pg.Yielded(err) {
			waiter.Set("an open transaction on the source has changed publication " + pg.Display(names[0]) + " or dropped one of its tables")
			return false, nil
		}
		return true, err
	})
}

const listedSQL = "SELECT r.prrelid FROM pg_catalog.pg_publication_rel r JOIN pg_catalog.pg_publication p ON p.oid = r.prpubid WHERE p.pubname = $1"

// membership puts tables into a publication, or takes them out.
type membership struct {
	source      *pgx.Conn
	publication string
	member      bool
	// rowFilters are those of the tables to put in.
	rowFilters map[uint32]string
}

func adding(source *pgx.Conn, publication string, tables ...*SentTable) membership {
	m := membership{source: source, publication: publication, member: true, rowFilters: map[uint32]string{}}
	for _, table := range tables {
		m.rowFilters[table.OID] = table.RowFilter
	}
	return m
}

// alterAll goes round the tables until no more than spare of them are left to do.
func (m membership) alterAll(ctx context.Context, oids []uint32, spare int, observer *telemetry.Observer) error {
	locks, err := pg.ReadLockTable(ctx, m.source)
	if err != nil {
		return err
	}
	waiter := observer.Waiter()
	defer waiter.Set("")
	return await.Poll(ctx, slowestRetry, func() (bool, error) {
		tables, err := presentNames(ctx, m.source, oids)
		if err != nil || len(tables) <= spare {
			return true, err
		}
		oids = nil
		for batch := range slices.Chunk(tables, min(largestBatch, locks.Share()/4)) {
			left, err := m.alterSome(ctx, batch, waiter)
			if err != nil {
				return true, err
			}
			oids = append(oids, left...)
		}
		return len(oids) <= spare, nil
	})
}

// alterSome halves a batch until the tables that are locked or renamed stand alone, and returns those.
func (m membership) alterSome(ctx context.Context, tables []*Table, waiter *telemetry.Waiter) (left []uint32, err error) {
	if len(tables) == 1 {
		err := m.alterOne(ctx, tables[0])
		if pg.Yielded(err) {
			waiter.Set(fmt.Sprintf("publication %s waits for VACUUM or DDL on table %s", pg.Display(m.publication), tables[0].Name))
		}
		if pg.Yielded(err) || errors.Is(err, ErrVanished) {
			return []uint32{tables[0].OID}, nil
		}
		return nil, err
	}
	err = m.alter(ctx, tables, pg.NoWait)
	if !pg.Yielded(err) && !errors.Is(err, ErrVanished) {
		return nil, err
	}
	for half := range slices.Chunk(tables, (len(tables)+1)/2) {
		more, err := m.alterSome(ctx, half, waiter)
		if err != nil {
			return nil, err
		}
		left = append(left, more...)
	}
	return left, nil
}

func (m membership) alterOne(ctx context.Context, table *Table) error {
	tables := []*Table{table}
	locked := m.alter(ctx, tables, pg.SourceLockTimeout)
	if !pg.Yielded(locked) {
		return locked
	}
	wait, err := pg.AutovacuumWait(ctx, m.source, table.OID)
	if err != nil {
		return err
	}
	if wait == 0 {
		return locked
	}
	return m.alter(ctx, tables, wait)
}

// alter changes all the tables or none.
func (m membership) alter(ctx context.Context, tables []*Table, lockTimeout time.Duration) error {
	err := pg.WithLockTimeout(ctx, m.source, lockTimeout, func(tx pgx.Tx) error {
		sql, err := m.statement(ctx, tx, tables)
		if err != nil {
			return err
		}
		if err := pg.QuietScript(ctx, m.source, sql); err != nil {
			return err
		}
		// Only now, under their locks, can the names no longer change.
		return requireSameNames(ctx, tx, tables)
	})
	code := problem.Code(err)
	if code == "" || pg.Yielded(err) {
		return err
	}
	// Whatever has taken over a name may have caused the error.
	if code == pgerrcode.UndefinedTable || errors.Is(requireSameNames(ctx, m.source, tables), ErrVanished) {
		return ErrVanished
	}
	return err
}

// statement returns the SQL for those of the tables that are not yet as wanted, or "".
func (m membership) statement(ctx context.Context, db pg.Querier, tables []*Table) (string, error) {
	listed, err := pg.Collect(ctx, db, pgx.RowTo[uint32], listedSQL+" AND r.prrelid = ANY ($2)", m.publication, oidsOf(tables))
	if err != nil {
		return "", err
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(table *Table) bool { return slices.Contains(listed, table.OID) == m.member })
	if len(tables) == 0 {
		return "", nil
	}
	verb := " DROP TABLE "
	if m.member {
		verb = " ADD TABLE "
	}
	return "ALTER PUBLICATION " + pg.Ident(m.publication) + verb + pg.List(tables, m.listed), nil
}

func (m membership) listed(table *Table) string {
	if filter := m.rowFilters[table.OID]; filter != "" {
		return table.Only() + " WHERE (" + filter + ")"
	}
	return table.Only()
}

func requireSameNames(ctx context.Context, db pg.Querier, tables []*Table) error {
	present, err := presentNames(ctx, db, oidsOf(tables))
	if err != nil {
		return err
	}
	byOID := ByOID(present)
	for _, table := range tables {
		now := byOID[table.OID]
		if now == nil || now.Name != table.Name {
			return ErrVanished
		}
	}
	return nil
}

// presentNames returns those of the tables that exist, with only what it takes to name them in SQL.
func presentNames(ctx context.Context, db pg.Querier, oids []uint32) ([]*Table, error) {
	return pg.Collect(ctx, db, func(row pgx.CollectableRow) (*Table, error) {
		var t Table
		return &t, row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.Partitioned)
	}, `SELECT c.oid, n.nspname, c.relname, c.relkind = 'p' FROM pg_catalog.pg_class c
		JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($1) ORDER BY c.oid`, oids)
}
