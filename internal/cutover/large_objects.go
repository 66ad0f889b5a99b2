package cutover

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const largeObjectChunk = 4 << 20

type largeObject struct {
	OID uint32
	// Owner and Grants are statements.
	Owner, Grants string
}

func largeObjects(ctx context.Context, source pg.Querier) ([]largeObject, error) {
	return pg.Collect(ctx, source, pgx.RowToStructByPos[largeObject], `
		SELECT oid, format('ALTER LARGE OBJECT %s OWNER TO %I;', oid, pg_get_userbyid(lomowner)),
			(SELECT coalesce(string_agg(format('GRANT %s ON LARGE OBJECT %s TO %s%s;', privilege_type, m.oid,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), ''), '')
			FROM aclexplode(lomacl) WHERE grantee <> lomowner)
		FROM pg_largeobject_metadata m ORDER BY oid`)
}

func (o largeObject) existsOn(ctx context.Context, db pg.Querier) (exists bool, err error) {
	err = db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata WHERE oid = $1)", o.OID).Scan(&exists)
	return exists, err
}

func (o largeObject) read(ctx context.Context, db pg.Querier, offset int64, length int) (chunk []byte, err error) {
	err = db.QueryRow(ctx, "SELECT lo_get($1, $2, $3)", o.OID, offset, length).Scan(&chunk)
	return chunk, err
}

// eachChunk calls use for every chunk of the source's object, the last of which is short.
func (o largeObject) eachChunk(ctx context.Context, source pg.Querier, use func(offset int64, chunk []byte) error) error {
	for offset := int64(0); ; offset += largeObjectChunk {
		chunk, err := o.read(ctx, source, offset, largeObjectChunk)
		if err != nil {
			return err
		}
		if err := use(offset, chunk); err != nil || len(chunk) < largeObjectChunk {
			return err
		}
	}
}

// checkLargeObject refuses one that cannot be read, or whose OID the target uses for something else.
func (c cargo) checkLargeObject(ctx context.Context, source, target *pgx.Conn, object largeObject) (*problem.Problem, error) {
	name := fmt.Sprintf("large object %d", object.OID)
	if _, err := object.read(ctx, source, 0, 1); problem.Code(err) == pgerrcode.InsufficientPrivilege {
		return &problem.Problem{Object: name, Cause: "cannot be read on the source", Fix: "make the source's role a member of the large objects' owner"}, nil
	} else if err != nil {
		return nil, err
	}
	if exists, err := object.existsOn(ctx, target); !exists || c.Overwrite {
		return nil, err
	}
	same := true
	err := object.eachChunk(ctx, source, func(offset int64, chunk []byte) error {
		theirs, err := object.read(ctx, target, offset, largeObjectChunk)
		same = same && bytes.Equal(chunk, theirs)
		return err
	})
	if same || err != nil {
		return nil, err
	}
	return &problem.Problem{
		Object: name, Cause: "exists on the target with other contents",
		Fix: fmt.Sprintf("if it can go, run on the target: SELECT lo_unlink(%d);", object.OID),
	}, nil
}

// unlinkAllBut removes the target's large objects that the source has removed since it took them over.
func unlinkAllBut(ctx context.Context, target pg.Querier, kept []largeObject) error {
	oids := make([]uint32, len(kept))
	for i, object := range kept {
		oids[i] = object.OID
	}
	_, err := target.Exec(ctx, "SELECT lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata WHERE oid <> ALL ($1)", oids)
	return err
}

func (c cargo) carryLargeObject(ctx context.Context, source, target *pgx.Conn, object largeObject) error {
	sql := fmt.Sprintf("SELECT lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata WHERE oid = %d; SELECT lo_create(%[1]d);", object.OID)
	if !c.NoOwner {
		sql += object.Owner
	}
	if !c.NoACL {
		sql += object.Grants
	}
	if err := pg.Script(ctx, target, sql); err != nil {
		return err
	}
	return object.eachChunk(ctx, source, func(offset int64, chunk []byte) error {
		_, err := target.Exec(ctx, "SELECT lo_put($1, $2, $3)", object.OID, offset, chunk)
		return err
	})
}
