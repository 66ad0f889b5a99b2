package follow

import (
	"context"
	_ "embed"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

//go:embed tables.sql
var tablesSQL string

const enumsSQL = `SELECT jsonb_build_object('oid', t.oid::bigint, 'kind', 'TYPE', 'name', jsonb_build_object('schema', n.nspname, 'name', t.typname),
		'labels', (SELECT jsonb_agg(jsonb_build_object('oid', e.oid::bigint, 'text', e.enumlabel, 'version', e.xmin::text) ORDER BY e.enumsortorder)
			FROM pg_enum e WHERE e.enumtypid = t.oid))
	FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.typtype = 'e' AND n.nspname !~ '^pg_'`

// fingerprint changes whenever anything that is followed does. It is far cheaper than reading the shapes.
func fingerprint(ctx context.Context, source *pgx.Conn) (digest string, err error) {
	catalogs := []string{
		"pg_enum", "pg_inherits", "pg_publication", "pg_publication_rel", "pg_type WHERE typtype = 'e'", "pg_namespace WHERE nspname !~ '^pg_'",
		"pg_rewrite WHERE oid >= 16384",
	}
	if pg.Major(source) >= 15 {
		catalogs = append(catalogs, "pg_publication_namespace")
	}
	rows := `SELECT xmin FROM relations
		UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT oid FROM relations WHERE relkind <> 'S')
		UNION ALL SELECT xmin FROM pg_index WHERE indrelid IN (SELECT oid FROM relations)
		UNION ALL SELECT xmin FROM pg_sequence WHERE seqrelid IN (SELECT oid FROM relations)`
	for _, name := range catalogs {
		rows += " UNION ALL SELECT xmin FROM " + name
	}
	err = source.QueryRow(ctx, `WITH relations AS (
			SELECT oid, xmin, relkind FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't')
		SELECT concat(count(*), ' ', sum(hashtextextended(xmin::text, 0))) FROM (`+rows+`) AS versions`).Scan(&digest)
	return digest, err
}

// readShapes reads the present shapes of some tables and their ancestors, of the sequences, and of every enum.
func readShapes(ctx context.Context, source *pgx.Conn, publications []string, tables []uint32, sequences []*catalog.Sequence) (shapes, error) {
	all, err := collectShapes(ctx, source, tablesSQL, tables, publications)
	if err != nil {
		return nil, fmt.Errorf("read the source's tables: %w", err)
	}
	members, err := catalog.Members(ctx, source, publications, nil)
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
		if s.Membership += schemaRows[s.Name.Schema]; member == nil {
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
	enums, err := collectShapes(ctx, source, enumsSQL)
	maps.Copy(all, enums)
	return all, err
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
