package drift

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/catalogs"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// FindTools returns the directory of a pg_dump that can read both sides, or "" if there is none.
//
// A given directory must hold one that can read the source. It may be too old for the target, since it is
// then still right for a run, with which other commands share their settings.
func FindTools(ctx context.Context, given string, source, target *pgx.Conn) (string, error) {
	tools, err := dump.FindToolsForBoth(ctx, given, pg.Major(source), pg.Major(target))
	if err == nil || given == "" {
		return tools, ctx.Err()
	}
	if _, err := dump.FindTools(ctx, given, pg.Major(source), pg.Major(target)); err == nil || ctx.Err() != nil {
		return "", ctx.Err()
	}
	return "", problem.Tag(&problem.Problem{
		Object: "--pg-bin " + given, Cause: "holds no pg_dump that can read the source",
		Fix: fmt.Sprintf("name the directory of pg_dump %d or newer, or leave the option out", max(pg.Major(source), pg.Major(target))),
	}, problem.ErrInvalidConfig)
}

// readSchemas reads both sides in the same way, so that the same kinds are absent from both.
func (f *finder) readSchemas(ctx context.Context) (err error) {
	if f.Database, err = pg.DatabaseName(ctx, f.Target.Conn); err != nil {
		return err
	}
	if f.Tools != "" {
		inScope, err := f.relationsInScope(ctx)
		if err != nil {
			return fmt.Errorf("read the source's relations: %w", err)
		}
		err = f.readBoth(ctx, func(ctx context.Context, side Side) (*schema.Dump, error) {
			if side == f.Source && f.Dumped != nil {
				return f.Dumped, nil
			}
			return f.dump(ctx, side, inScope)
		})
		// A problem says that pg_dump may not read a table, or cannot cope with the server.
		if _, refused := errors.AsType[*problem.Problem](err); !refused {
			return err
		}
	}
	err = f.readBoth(ctx, func(ctx context.Context, side Side) (*schema.Dump, error) {
		return catalogs.Read(ctx, side.Conn, f.Options)
	})
	if err != nil {
		return err
	}
	return f.nameOtherKinds(ctx)
}

// readBoth lets one side finish although the other has failed, since a context that ends in a query breaks its connection.
func (f *finder) readBoth(ctx context.Context, read func(context.Context, Side) (*schema.Dump, error)) error {
	var group errgroup.Group
	start := func(name pg.Side, side Side, model **schema.Model) {
		group.Go(func() error {
			found, err := read(ctx, side)
			if err == nil && f.Schemas.Source != "" {
				found, err = f.narrowToSchema(ctx, name, side, found)
			}
			if err != nil {
				return fmt.Errorf("read the %s's schema: %w", name, err)
			}
			*model = schema.NewModel(found)
			return nil
		})
	}
	start(pg.Source, f.Source, &f.sides.Source)
	start(pg.Target, f.Target, &f.sides.Target)
	return group.Wait()
}

// narrowToSchema gives both sides the target's name for the schema, so that the SQL which closes a difference is right there.
func (f *finder) narrowToSchema(ctx context.Context, name pg.Side, side Side, whole *schema.Dump) (*schema.Dump, error) {
	if name == pg.Target {
		return whole.Within(f.Schemas.Target), nil
	}
	var printed string
	if err := side.Conn.QueryRow(ctx, "SELECT quote_ident($1)", f.Schemas.Target).Scan(&printed); err != nil {
		return nil, err
	}
	part := whole.Within(f.Schemas.Source)
	part.MoveTo(printed)
	return part, nil
}

// dump reads one side until each relation has been read once, or is not worth another try.
// What comes or changes later is not waited for, since a busy source may never stop making views.
func (f *finder) dump(ctx context.Context, side Side, inScope map[pg.Name]bool) (found *schema.Dump, err error) {
	reader := dump.NewReader(side.Endpoint, f.Options)
	defer reader.Close()
	var owed map[uint32]error
	err = pg.RetryYielded(ctx, func() (err error) {
		if found, err = reader.Read(ctx, side.Conn); err != nil {
			return err
		}
		unread := maps.Clone(found.Unread)
		maps.DeleteFunc(unread, func(oid uint32, reason error) bool { return owed != nil && owed[oid] == nil && pg.Yielded(reason) })
		owed = unread
		return requireRead(ctx, side.Conn, owed, inScope)
	})
	return found, err
}

// requireRead returns why a relation is unread, unless that is for good and the relation is none of our business.
func requireRead(ctx context.Context, conn *pgx.Conn, unread map[uint32]error, inScope map[pg.Name]bool) (yielded error) {
	if len(unread) == 0 {
		return nil
	}
	names, err := relationNames(ctx, conn)
	if err != nil {
		return err
	}
	for oid, reason := range unread {
		switch {
		case pg.Yielded(reason):
			yielded = reason
		case inScope[names[oid]]:
			return reason
		}
	}
	return yielded
}

func (f *finder) relationsInScope(ctx context.Context) (map[pg.Name]bool, error) {
	names, err := relationNames(ctx, f.Source.Conn)
	inScope := map[pg.Name]bool{}
	for oid, name := range names {
		inScope[name] = !f.sides.Scope.Omitted[schema.Relation(oid)]
	}
	return inScope, err
}

func relationNames(ctx context.Context, db pg.Querier) (map[uint32]pg.Name, error) {
	var (
		names = map[uint32]pg.Name{}
		oid   uint32
		name  pg.Name
	)
	rows, _ := db.Query(ctx, `SELECT c.oid, nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE c.oid >= $1 AND relkind NOT IN ('i', 'I', 't')`, pg.FirstUserOID)
	_, err := pgx.ForEachRow(rows, []any{&oid, &name.Schema, &name.Name}, func() error {
		names[oid] = name
		return nil
	})
	return names, err
}

// nameOtherKinds asks the target too, which may have kept what the source has dropped.
func (f *finder) nameOtherKinds(ctx context.Context) error {
	var excepted []string
	for _, name := range f.Publications {
		excepted = append(excepted, schema.KindPublication+" "+pg.Ident(name))
	}
	if f.NoACL {
		excepted = append(excepted, schema.KindDefaultGrant+" *")
	}
	except, err := schema.ParseExclusions(excepted)
	if err != nil {
		return err
	}
	for _, side := range []Side{f.Source, f.Target} {
		kinds, err := catalogs.Uncompared(ctx, side.Conn, append(except, f.Exclusions...))
		if err != nil {
			return err
		}
		for _, kind := range kinds {
			f.Uncompared = append(f.Uncompared, kindWord(kind))
		}
	}
	return nil
}
