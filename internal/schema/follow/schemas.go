package follow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// namespace is a schema on either side.
type namespace struct {
	OID  uint32
	Name string
	// Renamable says that the role may rename it.
	Renamable bool
}

func readNamespaces(ctx context.Context, db pg.Querier) ([]namespace, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[namespace], `SELECT oid, nspname,
		pg_has_role(nspowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE') FROM pg_namespace WHERE nspname !~ '^pg_'`)
}

// noteNamespaces gives shapes the OIDs of their schemas on the source, and returns each schema's name by its OID.
func noteNamespaces(ctx context.Context, source pg.Querier, all shapes) (map[uint32]string, error) {
	found, err := readNamespaces(ctx, source)
	names, oids := map[uint32]string{}, map[string]uint32{}
	for _, schema := range found {
		names[schema.OID], oids[schema.Name] = schema.Name, schema.OID
	}
	for _, is := range all {
		is.Namespace = oids[is.Name.Schema]
	}
	return names, err
}

// renameSchemas renames on the target the schemas that the source has renamed, with all that is in them.
// Where it cannot, followNames moves the tables one by one.
func (l *look) renameSchemas(ctx context.Context) (bool, error) {
	renames := l.renamedSchemas()
	if len(renames) == 0 || !l.AlterTarget {
		return false, nil
	}
	if err := l.keepPossible(ctx, renames); err != nil {
		return false, err
	}
	var actions []action
	for _, was := range l.allStored.sorted("") {
		if to, renamed := renames[was.Name.Schema]; renamed {
			next := *was
			next.Name.Schema = to
			actions = append(actions, action{shape: &next, remaps: true, statements: []statement{{inherited: true}}})
		}
	}
	if len(actions) > 0 {
		actions[0].add(schemaStatements(renames)...)
		actions[0].schemaRenames = renames
	}
	return l.offer(ctx, actions)
}

// renamedSchemas maps schemas' names on the target to those that they now have on the source.
func (s *survey) renamedSchemas() map[string]string {
	renames, origins, unclear := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, was := range s.stored.sorted("") {
		from, to := was.Name.Schema, s.schemas[was.Namespace]
		if was.Dropped || to == "" {
			continue
		}
		// A user who kept the schema may have moved only some of the tables.
		unclear[from] = unclear[from] || cmp.Or(renames[from], to) != to || cmp.Or(origins[to], from) != from
		renames[from], origins[to] = to, from
	}
	maps.DeleteFunc(renames, func(from, to string) bool { return from == to || unclear[from] })
	return renames
}

// keepPossible takes out the renames that the role may not make, that would take another subscription's
// tables along, or whose new name stays taken on the target.
func (s *survey) keepPossible(ctx context.Context, renames map[string]string) error {
	found, err := readNamespaces(ctx, s.target)
	if err != nil {
		return err
	}
	exists, renamable := map[string]bool{}, map[string]bool{}
	for _, schema := range found {
		exists[schema.Name], renamable[schema.Name] = true, schema.Renamable
	}
	others, err := s.Store.Objects().TablesOfOthers(ctx, s.target)
	if err != nil {
		return err
	}
	for name := range others {
		renamable[name.Schema] = false
	}
	for before := -1; before != len(renames); {
		before = len(renames)
		maps.DeleteFunc(renames, func(from, to string) bool { return !renamable[from] || (exists[to] && renames[to] == "") })
	}
	return nil
}

// schemaStatements goes by way of a passing name when the new one is still held.
func schemaStatements(renames map[string]string) (statements []statement) {
	rename := func(from, to string, stage int) statement {
		return statement{sql: "ALTER SCHEMA " + pg.Ident(from) + " RENAME TO " + pg.Ident(to), stage: stage}
	}
	for i, from := range slices.Sorted(maps.Keys(renames)) {
		to := renames[from]
		if renames[to] == "" {
			statements = append(statements, rename(from, to, stageVacate))
			continue
		}
		passing := passingName(uint32(i))
		statements = append(statements, rename(from, passing, stageVacate), rename(passing, to, stageRename))
	}
	return statements
}
