package follow

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
	"github.com/pgratchet/pgratchet/origin"
)

// mayBeCured reports whether a misfit could be due to what does not shape rows, such as a check, an index or a
// function that the source no longer has. Only a dump can tell, so each misfit is given that chance once.
func (f *Follower) mayBeCured(misfit origin.Misfit) bool {
	server, ok := errors.AsType[*pgconn.PgError](misfit.Err)
	if !ok || f.converger == nil || f.view.Load().shapes.relation(misfit.OID) == nil {
		return false
	}
	// A conflict over a key is told from a dropped one by the shapes alone.
	if server.Code == pgerrcode.UniqueViolation || server.Code == pgerrcode.ExclusionViolation {
		return false
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	upTo, tried := f.incurable[misfit.OID]
	return !tried || misfit.Commit > upTo
}

// loosen tries, for a misfit, ever blunter cures. It ends with the workers trying again.
func (l *look) loosen(ctx context.Context, misfit origin.Misfit) error {
	defer l.registry.Announce()
	f := l.follower
	f.converger.GiveWay([]uint32{misfit.OID})
	if err := f.converger.Prepare(ctx, true); err != nil || l.registry.Version() != misfit.Version {
		return err
	}
	server, _ := errors.AsType[*pgconn.PgError](misfit.Err)
	// The source took the row, so there the check was another, or called another function, or was NOT VALID. It comes back later.
	if server.Code == pgerrcode.CheckViolation || server.Code == pgerrcode.NotNullViolation || server.DataTypeName != "" {
		if err := l.takeDown(ctx, []converge.Obstacle{violated(server)}); err != nil || l.registry.Version() != misfit.Version {
			return err
		}
	}
	f.mutex.Lock()
	f.incurable[misfit.OID] = l.from
	f.mutex.Unlock()
	next := *l.allStored.relation(misfit.OID)
	if next.hasUserType() && pgerrcode.IsDataException(server.Code) && misfit.Commit != 0 {
		return l.perform(ctx, []action{{shape: &next, repair: "a change was made under a type's definition that has changed since"}})
	}
	return nil
}

func violated(violation *pgconn.PgError) converge.Obstacle {
	holder := pg.Name{Schema: violation.SchemaName, Name: cmp.Or(violation.DataTypeName, violation.TableName)}
	return converge.Obstacle{Change: converge.Admit, Relation: holder, Column: violation.ColumnName, Constraint: violation.ConstraintName}
}

func lacksIdentity(failure *pgconn.PgError) bool {
	return failure.Code == pgerrcode.ObjectNotInPrerequisiteState && failure.Routine == "CheckCmdReplicaIdentity"
}

func lacksGeneratedColumns(failure *pgconn.PgError) bool {
	return failure.Code == pgerrcode.InvalidColumnReference && failure.Routine == "CheckCmdReplicaIdentity"
}

// publishGenerated mends the copies of an older source's publications. From PostgreSQL 18 on, a table
// refuses UPDATE and DELETE if its replica identity has a generated column that they leave out.
func (s *survey) publishGenerated(ctx context.Context, of *shape) ([]action, error) {
	names, err := pg.Collect(ctx, s.target, pgx.RowTo[string], "SELECT pubname::text FROM pg_publication WHERE pubgencols = 'n' AND (pubupdate OR pubdelete)")
	if err != nil {
		return nil, err
	}
	records, err := s.Store.Ledger().Named(ctx, s.target, names)
	a := action{shape: of, warning: "publications on the target now send generated columns, or PostgreSQL 18 would refuse to update a table"}
	for _, record := range records {
		if record.Key == (schema.Key{Class: schema.KindPublication, Name: record.Key.Name}) && record.Standing == schema.Followed {
			a.add(statement{sql: "ALTER PUBLICATION " + pg.Ident(record.Key.Name) + " SET (publish_generated_columns = stored)"})
		}
	}
	if len(a.statements) == 0 {
		return nil, err
	}
	return []action{a}, nil
}
