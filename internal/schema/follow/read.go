package follow

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

//go:embed tables.sql
var tablesSQL string

const enumsSQL = `SELECT jsonb_build_object('oid', t.oid::bigint, 'kind', 'TYPE', 'name', jsonb_build_object('schema', n.nspname, 'name', t.typname),
		'labels', (SELECT jsonb_agg(jsonb_build_object('oid', e.oid::bigint, 'text', e.enumlabel, 'version', e.xmin::text) ORDER BY e.enumsortorder)
			FROM pg_enum e WHERE e.enumtypid = t.oid))
	FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid >= 16384 AND t.typtype = 'e' AND n.nspname !~ '^pg_'`

// readShapes reads the present shapes of some tables and their ancestors, and of the sequences.
func readShapes(ctx context.Context, source *pgx.Conn, publications []string, filter catalog.Filter, tables []uint32, sequences []*catalog.Sequence) (shapes, error) {
	all, err := collectShapes(ctx, source, tablesSQL, tables, publications)
	if err != nil {
		return nil, fmt.Errorf("read the source's tables: %w", err)
	}
	if err := all.noteNarrowings(ctx, source, filter); err != nil {
		return nil, err
	}
	members, err := catalog.Members(ctx, source, publications, oidsOf(all.sorted(table)))
	if err != nil {
		return nil, err
	}
	published := map[uint32]*catalog.Member{}
	for i := range members {
		published[members[i].OID] = &members[i]
	}
	schemaRows, err := publishedSchemas(ctx, source, publications)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		member := published[s.OID]
		s.Membership += schemaRows[s.Name.Schema]
		if member == nil {
			s.Membership = ""
			continue
		}
		for i, c := range s.Columns {
			s.Columns[i].Sent = catalog.Sends(*member, catalog.Column{Name: c.Name, Generated: c.Generated != "", Virtual: c.Generated == "VIRTUAL"}, pg.Major(source))
		}
	}
	for _, definition := range sequences {
		all[key{oid: definition.OID}] = &shape{OID: definition.OID, Kind: sequence, Name: definition.Name, Options: definition.OptionsSQL()}
	}
	return all, nil
}

// publishedSchemas maps each schema that is published as a whole to the rows that say so.
func publishedSchemas(ctx context.Context, source *pgx.Conn, publications []string) (map[string]string, error) {
	schemas := map[string]string{}
	if pg.Major(source) < 15 {
		return schemas, nil
	}
	var name, row string
	rows, _ := source.Query(ctx, `SELECT n.nspname, ' ' || s.oid FROM pg_publication_namespace s JOIN pg_namespace n ON n.oid = s.pnnspid
		JOIN pg_publication p ON p.oid = s.pnpubid WHERE p.pubname = ANY ($1) ORDER BY s.oid`, publications)
	_, err := pgx.ForEachRow(rows, []any{&name, &row}, func() error {
		schemas[name] += row
		return nil
	})
	return schemas, err
}

func collectShapes(ctx context.Context, db pg.Querier, sql string, arguments ...any) (shapes, error) {
	list, err := pg.Collect(ctx, db, pgx.RowTo[*shape], sql, arguments...)
	all := make(shapes, len(list))
	for _, s := range list {
		all[s.key()] = s
	}
	return all, err
}
