package follow

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// The publication is checked this often while the source is being written, or less often if that takes long.
const (
	shortestGuardRest = 500 * time.Millisecond
	longestGuardRest  = 3 * time.Second
)

// The sets of tables that findUnidentified takes: a publication's, or one.
const (
	publishedTablesSQL = `SELECT r.prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE p.pubname = $1`
	givenTableSQL      = `SELECT $1::oid`
)

// unidentifiedSQL finds those of a set of tables on which, or on a partition of which, a publication makes UPDATE and DELETE fail.
const unidentifiedSQL = `WITH RECURSIVE family(member, oid) AS (
		SELECT oid, oid FROM (%s) AS chosen(oid)
		UNION ALL
		SELECT f.member, i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.oid AND NOT i.inhdetachpending
		JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
	)
	SELECT DISTINCT f.member FROM family f JOIN pg_class c USING (oid)
	WHERE c.relkind = 'r' AND c.relpersistence = 'p' AND CASE c.relreplident
		WHEN 'f' THEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
		ELSE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
			AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident ELSE false END) END`

// beyondIdentitySQL finds the tables whose row filter in the publication $1 uses more than their identity, or a partition's. That does the same.
const beyondIdentitySQL = `SELECT DISTINCT r.prrelid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
	JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid AND d.refobjid = r.prrelid
	JOIN pg_attribute used ON used.attrelid = r.prrelid AND used.attnum = d.refobjsubid
	CROSS JOIN LATERAL (
		WITH RECURSIVE family(oid) AS (SELECT r.prrelid UNION SELECT inhrelid FROM family JOIN pg_partitioned_table ON partrelid = oid JOIN pg_inherits ON inhparent = oid)
		SELECT * FROM family JOIN pg_class USING (oid)) c
	WHERE p.pubname = $1 AND c.relkind = 'r' AND c.relreplident <> 'f' AND NOT EXISTS (
		SELECT FROM pg_index JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = ANY (indkey[0:indnkeyatts - 1])
		WHERE indrelid = c.oid AND a.attname = used.attname AND CASE c.relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END)`

func findUnidentified[Key string | uint32](ctx context.Context, source *pgx.Conn, tablesSQL string, key Key) ([]uint32, error) {
	return pg.Collect(ctx, source, pgx.RowTo[uint32], fmt.Sprintf(unidentifiedSQL, tablesSQL), key)
}

// guardPublication takes a table that has lost its replica identity out of pgratchet's own publication,
// where it would fail the application's writes. The table comes back, and is repaired, once it has one again
// or, if keyless tables are taken, at once for its inserts.
func (f *Follower) guardPublication(ctx context.Context) error {
	source, err := f.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(source)
	for checked := ""; ; {
		started := time.Now()
		snapshot, err := currentSnapshot(ctx, source)
		if err == nil && snapshot != checked {
			err = f.publishing.Do(ctx, func() error { return f.withdrawUnidentified(ctx, source) })
		}
		rest := min(max(shortestGuardRest, 2*restFactor*time.Since(started)), longestGuardRest)
		switch {
		case err == nil:
			checked = snapshot
		case mayPass(err):
			rest = shortestGuardRest
		default:
			return err
		}
		if err := await.Pause(ctx, rest); err != nil {
			return err
		}
	}
}

func (f *Follower) withdrawUnidentified(ctx context.Context, source *pgx.Conn) error {
	publication := f.Definition.Publications[0]
	oids, err := findUnidentified(ctx, source, publishedTablesSQL, publication)
	if err == nil && len(f.Definition.Where) > 0 {
		var more []uint32
		more, err = pg.Collect(ctx, source, pgx.RowTo[uint32], beyondIdentitySQL, publication)
		oids = append(oids, more...)
	}
	if err != nil || len(oids) == 0 {
		return err
	}
	tables, err := catalog.TablesWithOIDs(ctx, source, oids)
	if err != nil {
		return err
	}
	target, err := f.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(target)
	defer f.Poke()
	var postponed error
	for _, found := range tables {
		// Stored first, or the change to the publication would look like someone else's.
		if err := f.Store.Objects().Withdraw(ctx, target, found.OID); err != nil {
			return err
		}
		err := catalog.UnpublishTable(ctx, source, publication, found)
		if err != nil && !mayPass(err) {
			return problem.Explain(err, "table "+found.Name.String(), "has lost its replica identity, and cannot be taken out of the publication",
				"give it a primary key; until then the application's UPDATE and DELETE on it fail")
		}
		postponed = cmp.Or(postponed, err)
	}
	return postponed
}

// unregisterWithdrawn ends the replication of withdrawn tables. Their shapes are still followed.
func (s *survey) unregisterWithdrawn() (actions []action) {
	for _, was := range s.stored.sorted(table) {
		if s.withdrawn[was.OID] && s.objects[was.OID] != nil {
			actions = append(actions, action{shape: was, unregister: true, independent: true})
		}
	}
	return actions
}
