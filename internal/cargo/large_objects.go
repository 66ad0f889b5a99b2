package cargo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// perBatch keeps a transaction within the lock table: each object that it touches takes a lock.
	perBatch = 250
	// A batch brings the head of each object. The rest comes a chunk at a time.
	headBytes, chunkBytes = 64 << 10, 4 << 20
)

// largeObjectCatalogs are pg_largeobject, pg_largeobject_metadata and pg_description.
var largeObjectCatalogs = []uint32{2613, 2995, 2609}

type largeObjects struct {
	Config
	exclusions schema.Exclusions
	// rolesToCome leaves the roles to the checks of set-up.
	rolesToCome bool
	// claimed are the target's that a cutover has put there.
	claimed map[uint32]bool
	// versions are the source's from before they were copied. It is nil if the role cannot tell.
	versions map[uint32]string
	// count is how many the source has, and strangers how many only the target has and keeps.
	count, strangers int
}

// attributesSQL is, for the pg_largeobject_metadata row m, the statements that give a new object its owner, grants and comment.
// $2 and $3 say whether to keep the owner and the grants.
const attributesSQL = `concat(
	CASE WHEN $2 THEN format('ALTER LARGE OBJECT %s OWNER TO %s;', m.oid, lomowner::regrole) END,
	CASE WHEN $2 AND $3 AND lomacl IS NOT NULL THEN format('REVOKE ALL ON LARGE OBJECT %s FROM %s;', m.oid, lomowner::regrole) END,
	(SELECT string_agg(CASE WHEN $2 AND grantor <> lomowner THEN format('SET LOCAL ROLE %s; %s RESET ROLE;', grantor::regrole, statement) ELSE statement END, '' ORDER BY place)
		FROM aclexplode(lomacl) WITH ORDINALITY AS g(grantor, grantee, privilege, passable, place),
			format('GRANT %s ON LARGE OBJECT %s TO %s%s;', privilege, m.oid, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
				CASE WHEN passable THEN ' WITH GRANT OPTION' END) AS statement
		WHERE $3 AND ($2 OR grantee <> lomowner)),
	(SELECT format('COMMENT ON LARGE OBJECT %s IS %L;', m.oid, description) FROM pg_catalog.pg_description WHERE objoid = m.oid AND classoid = 2613))`

const (
	amongSQL = ` FROM pg_catalog.pg_largeobject_metadata m WHERE m.oid = ANY ($1)`
	// 262144 opens an object for reading, and seeking 0 from 2 finds its end.
	contentSQL = `(SELECT encode(sha256(string_agg(sha256(lo_get(m.oid, start, 4194304)), '' ORDER BY start)), 'base64')
		FROM generate_series(0, lo_lseek64(lo_open(m.oid, 262144), 0, 2), 4194304) AS start)`
	// versionsSQL changes with any row that makes up an object, and reads no content.
	versionsSQL = `SELECT m.oid, concat_ws(' ', m.xmin, d.xmin, pages.version) FROM pg_largeobject_metadata m
		LEFT JOIN pg_description d ON d.objoid = m.oid AND d.classoid = 2613
		LEFT JOIN (SELECT loid, sum(hash_array_extended(ARRAY[xmin], pageno)) FROM pg_largeobject GROUP BY loid) AS pages(oid, version) ON pages.oid = m.oid`
)

// list leaves out those that the user has.
func (l *largeObjects) list(ctx context.Context, db pg.Querier) ([]uint32, error) {
	oids, err := pg.Collect(ctx, db, pgx.RowTo[uint32], "SELECT oid FROM pg_catalog.pg_largeobject_metadata ORDER BY oid")
	return slices.DeleteFunc(oids, func(oid uint32) bool {
		return l.exclusions.Names(schema.KindLargeObject, pg.Name{Name: fmt.Sprint(oid)})
	}), err
}

// stock is which objects each side has.
type stock struct{ onlySource, both, onlyTarget []uint32 }

func (l *largeObjects) takeStock(ctx context.Context) (s stock, err error) {
	onSource, err := l.list(ctx, l.SourceConn)
	if err != nil {
		return s, err
	}
	l.count = len(onSource)
	onTarget, err := l.list(ctx, l.TargetConn)
	sourceHas, targetHas := setOf(onSource), setOf(onTarget)
	for _, oid := range onSource {
		if targetHas[oid] {
			s.both = append(s.both, oid)
		} else {
			s.onlySource = append(s.onlySource, oid)
		}
	}
	s.onlyTarget = slices.DeleteFunc(onTarget, func(oid uint32) bool { return sourceHas[oid] })
	return s, err
}

// isOurs reports whether the target's object is an older version of the source's. On the way back, all are.
func (l *largeObjects) isOurs(oid uint32) bool { return l.Sub.WayBack || l.claimed[oid] }

func (l *largeObjects) preload(ctx context.Context) error {
	var readable bool
	err := l.SourceConn.QueryRow(ctx, "SELECT has_table_privilege('pg_largeobject', 'SELECT')").Scan(&readable)
	if err != nil {
		return err
	}
	var versions map[uint32]string
	if readable {
		if versions, err = readTexts(ctx, l.SourceConn, versionsSQL); err != nil {
			return err
		}
	}
	if err := l.update(ctx); err != nil {
		return err
	}
	l.versions = versions
	return nil
}

// update makes the target's objects what the source's are, and leaves alone those of its own.
func (l *largeObjects) update(ctx context.Context) error {
	s, err := l.takeStock(ctx)
	if err != nil {
		return err
	}
	if refusal, err := l.checkTaken(ctx, s); err != nil {
		return err
	} else if refusal != nil {
		return refusal
	}
	if err := l.claim(ctx, slices.Concat(s.onlySource, s.both)); err != nil {
		return err
	}
	suspects, err := l.withoutUnchanged(ctx, s.both)
	if err != nil {
		return err
	}
	differing, err := l.differing(ctx, suspects, "SELECT m.oid, "+contentSQL+" || "+attributesSQL+amongSQL, !l.Sub.NoOwner, !l.Sub.NoACL)
	if err != nil {
		return err
	}
	gone := slices.DeleteFunc(slices.Clone(s.onlyTarget), func(oid uint32) bool { return !l.isOurs(oid) })
	l.strangers = len(s.onlyTarget) - len(gone)
	for batch := range slices.Chunk(slices.Concat(gone, differing, s.onlySource), perBatch) {
		if err := l.replace(ctx, batch); err != nil {
			return fmt.Errorf("carry over the large objects from %d to %d: %w", batch[0], batch[len(batch)-1], err)
		}
	}
	return nil
}

func (l *largeObjects) claim(ctx context.Context, oids []uint32) error {
	oids = slices.DeleteFunc(oids, l.isOurs)
	for _, oid := range oids {
		l.claimed[oid] = true
	}
	return l.storeClaims(ctx, origin.Claims{LargeObjects: oids})
}

func (l *largeObjects) withoutUnchanged(ctx context.Context, oids []uint32) ([]uint32, error) {
	if l.versions == nil || len(oids) == 0 {
		return oids, nil
	}
	now, err := readTexts(ctx, l.SourceConn, versionsSQL)
	return slices.DeleteFunc(oids, func(oid uint32) bool { return now[oid] == l.versions[oid] }), err
}

// differing returns the objects for which a query gives each side another text. Its first argument is their OIDs.
func (l *largeObjects) differing(ctx context.Context, oids []uint32, sql string, flags ...any) (differing []uint32, err error) {
	for batch := range slices.Chunk(oids, perBatch) {
		var (
			texts [2]map[uint32]string
			group errgroup.Group
		)
		for i, conn := range []*pgx.Conn{l.SourceConn, l.TargetConn} {
			group.Go(func() (err error) {
				texts[i], err = readTexts(ctx, conn, sql, append([]any{batch}, flags...)...)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, fmt.Errorf("compare large objects: %w", err)
		}
		for _, oid := range batch {
			if texts[0][oid] != texts[1][oid] {
				differing = append(differing, oid)
			}
		}
	}
	return differing, nil
}

type largeObject struct {
	OID        uint32
	Attributes string
	Head       []byte
}

// replace removes some objects from the target, and makes again those that the source has.
func (l *largeObjects) replace(ctx context.Context, oids []uint32) error {
	return underSnapshot(ctx, l.SourceConn, func() error {
		objects, err := pg.Collect(ctx, l.SourceConn, pgx.RowToStructByPos[largeObject],
			"SELECT m.oid, "+attributesSQL+", lo_get(m.oid, 0, $4)"+amongSQL, oids, !l.Sub.NoOwner, !l.Sub.NoACL, headBytes)
		if err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, l.TargetConn, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "SELECT lo_unlink(m.oid)"+amongSQL, oids); err != nil {
				return err
			}
			write := func() error { return l.write(ctx, tx, objects) }
			return pg.Quietly(ctx, l.TargetConn, func() error {
				if l.Sub.NoACL {
					return write()
				}
				return dump.WithoutDefaultPrivileges(ctx, tx, write)
			})
		})
	})
}

func (l *largeObjects) write(ctx context.Context, tx pgx.Tx, objects []largeObject) error {
	var (
		heads      pgx.Batch
		attributes strings.Builder
	)
	for _, object := range objects {
		heads.Queue("SELECT lo_from_bytea($1, $2)", object.OID, object.Head)
		attributes.WriteString(object.Attributes)
	}
	if err := tx.SendBatch(ctx, &heads).Close(); err != nil {
		return err
	}
	for _, object := range objects {
		if len(object.Head) < headBytes {
			continue
		}
		if err := l.writeRest(ctx, tx, object.OID); err != nil {
			return err
		}
	}
	return pg.Script(ctx, tx.Conn(), attributes.String())
}

func (l *largeObjects) writeRest(ctx context.Context, tx pgx.Tx, oid uint32) error {
	for offset := int64(headBytes); ; offset += chunkBytes {
		var chunk []byte
		if err := l.SourceConn.QueryRow(ctx, "SELECT lo_get($1, $2, $3)", oid, offset, chunkBytes).Scan(&chunk); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "SELECT lo_put($1, $2, $3)", oid, offset, chunk); err != nil || len(chunk) < chunkBytes {
			return err
		}
	}
}
