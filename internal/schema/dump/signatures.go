package dump

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// signatures maps a function, as a grant names it, to the same with only the types of its arguments. It holds those
// that come with the server or an extension: one version of an extension may name its arguments differently on two servers.
type signatures map[pg.Name]string

const signaturesSQL = `SELECT nspname, format('%I(%s)', proname, pg_get_function_identity_arguments(p.oid)), format('%I(%s)', proname, oidvectortypes(proargtypes))
	FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
	WHERE proacl IS NOT NULL AND proargnames IS NOT NULL
		AND (p.oid < 16384 OR p.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e'))`

func readSignatures(ctx context.Context, tx pgx.Tx) (signatures, error) {
	var (
		named pg.Name
		bare  string
	)
	all := signatures{}
	rows, _ := tx.Query(ctx, signaturesSQL)
	_, err := pgx.ForEachRow(rows, []any{&named.Schema, &named.Name, &bare}, func() error {
		all[named] = bare
		return nil
	})
	return all, err
}

// dropArgumentNames rewrites a grant on one of the functions.
func (all signatures) dropArgumentNames(grant *schema.Entry) {
	kind, named, _ := strings.Cut(grant.Tag, " ")
	if bare, found := all[pg.Name{Schema: grant.Schema, Name: named}]; found {
		grant.Tag, grant.SQL = kind+" "+bare, strings.ReplaceAll(grant.SQL, named, bare)
	}
}
