package catalogs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// passedOver are the catalogs that Read covers, that hold no schema, or that only detail an object of another.
var passedOver = strings.Fields(`pg_namespace pg_type pg_enum pg_range pg_proc pg_class pg_attribute pg_attrdef pg_inherits
	pg_partitioned_table pg_sequence pg_constraint pg_index pg_trigger pg_policy
	pg_depend pg_init_privs pg_statistic pg_statistic_ext_data pg_largeobject pg_largeobject_metadata pg_subscription_rel
	pg_amop pg_amproc pg_ts_config_map pg_publication_rel pg_publication_namespace`)

// kindsOf gives pg_dump's kind for the rows of a catalog. One that is newer than this list goes by its own name.
var kindsOf = map[string]string{
	"pg_aggregate": "AGGREGATE", "pg_am": "ACCESS METHOD", "pg_cast": "CAST", "pg_collation": "COLLATION", "pg_conversion": "CONVERSION",
	"pg_default_acl": schema.KindDefaultGrant, "pg_description": schema.KindComment, "pg_event_trigger": "EVENT TRIGGER",
	"pg_extension": schema.KindExtension, "pg_foreign_data_wrapper": "FOREIGN DATA WRAPPER", "pg_foreign_server": "SERVER",
	"pg_foreign_table": schema.KindForeignTable, "pg_language": "PROCEDURAL LANGUAGE", "pg_opclass": "OPERATOR CLASS",
	"pg_operator": "OPERATOR", "pg_opfamily": "OPERATOR FAMILY", "pg_publication": schema.KindPublication, "pg_rewrite": schema.KindRule,
	"pg_seclabel": schema.KindLabel, "pg_statistic_ext": schema.KindStatistics, "pg_transform": "TRANSFORM",
	"pg_ts_config": "TEXT SEARCH CONFIGURATION", "pg_ts_dict": "TEXT SEARCH DICTIONARY", "pg_ts_parser": "TEXT SEARCH PARSER",
	"pg_ts_template": "TEXT SEARCH TEMPLATE", "pg_user_mapping": schema.KindUserMapping, "pg_type": "BASE TYPE",
}

// otherCatalogsSQL gives, for each other catalog, a query for the catalog's name and the address that each row is about.
// A row is about itself if it has an OID, and otherwise about the object that its first column names.
// The rows of a catalog that the role may not read are known from pg_depend.
const otherCatalogsSQL = `SELECT format('SELECT %L, ', relname) || CASE
		WHEN NOT has_column_privilege(c.oid, a.attnum, 'SELECT') THEN format('classid, objid FROM pg_depend WHERE classid = %s', c.oid)
		WHEN attname = 'oid' THEN format('tableoid, oid FROM %I', relname)
		WHEN attname = 'objoid' THEN format('classoid, objoid FROM %I', relname)
		ELSE format('%L::regclass::oid, %I::oid FROM %I', CASE atttypid WHEN 'regproc'::regtype THEN 'pg_proc' ELSE 'pg_class' END, attname, relname) END
	FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid AND attnum = 1
	WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared AND relname <> ALL ($1)
		AND atttypid IN ('oid'::regtype, 'regproc'::regtype)`

const baseTypesSQL = `SELECT 'pg_type', tableoid, oid FROM pg_type WHERE typtype IN ('b', 'p')`

// usersRowsSQL keeps what the user made. An extension brings its own comment, and a large object is no schema.
// It takes the rows, and pgratchet's own publications.
const usersRowsSQL = `SELECT DISTINCT catalog, coalesce(n.nspname, ''), coalesce((parse_ident(o.name, false))[1], '')
	FROM (
		SELECT * FROM (%s) AS rows(catalog, class, oid)
		WHERE oid >= 16384 AND class <> 'pg_largeobject'::regclass AND (catalog, class) <> ('pg_description', 'pg_extension'::regclass)
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = oid AND objsubid = 0 AND deptype IN ('e', 'i'))
			AND NOT (class = 'pg_publication'::regclass AND oid IN (%s))
		OFFSET 0
	) AS users CROSS JOIN pg_identify_object(class, users.oid, 0) AS o
		LEFT JOIN pg_namespace n ON quote_ident(n.nspname) = o.schema OR (class = 'pg_namespace'::regclass AND n.oid = users.oid)
	WHERE o.identity IS NOT NULL AND (n.oid IS NULL OR (n.nspname <> 'pgratchet' AND n.nspname !~ '^pg_t'))`

type uncoveredRow struct{ Catalog, Schema, Name string }

// Uncompared lists the kinds of object that the database has and that [Read] does not cover, in lower case.
func Uncompared(ctx context.Context, conn *pgx.Conn, except schema.Exclusions) ([]string, error) {
	var rows []uncoveredRow
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, settingsSQL); err != nil {
			return err
		}
		queries, err := pg.Collect(ctx, tx, pgx.RowTo[string], otherCatalogsSQL, passedOver)
		if err != nil {
			return err
		}
		union := strings.Join(append(queries, baseTypesSQL), " UNION ALL ")
		rows, err = pg.Collect(ctx, tx, pgx.RowToStructByPos[uncoveredRow], fmt.Sprintf(usersRowsSQL, union, catalog.OwnPublicationsSQL))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("look for other kinds of object: %w", err)
	}
	var kinds []string
	for _, row := range rows {
		kind := cmp.Or(kindsOf[row.Catalog], row.Catalog)
		if !except.Names(kind, pg.Name{Schema: row.Schema, Name: row.Name}) && !except.Names(schema.KindSchema, pg.Name{Name: row.Schema}) {
			kinds = append(kinds, strings.ToLower(kind))
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), nil
}
