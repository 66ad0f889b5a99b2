package pg

import (
	"cmp"
	"context"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	// The path that the connection began with is the database's or the role's. pg_catalog is searched first all the same.
	ownPathSQL = `SELECT setting, current_setting('session_replication_role'),
			set_config(name, CASE WHEN reset_val ~* 'pg_catalog' THEN 'pg_catalog, ' || reset_val ELSE reset_val END, $1)
		FROM pg_catalog.pg_settings WHERE name = 'search_path'`
	restoreSQL = `SELECT pg_catalog.set_config(name, value, $3)
		FROM (VALUES ('search_path', $1), ('session_replication_role', $2)) AS s(name, value)
		WHERE pg_catalog.current_setting(name) OPERATOR(pg_catalog.<>) value`
)

// Quietly runs DDL of ours so that the database's event triggers stay quiet, if the role may set replica mode.
// Those that fire all the same find the database's own search_path, which they may rely on.
// The connection may be in a transaction, and has its settings back afterwards.
func Quietly(ctx context.Context, conn *pgx.Conn, work func() error) error {
	var path, role string
	inTransaction := conn.PgConn().TxStatus() != 'I'
	if err := conn.QueryRow(ctx, ownPathSQL, inTransaction).Scan(&path, &role, nil); err != nil {
		return err
	}
	if role != "replica" {
		if err := tryReplicaMode(ctx, conn, inTransaction); err != nil {
			return err
		}
	}
	failure := work()
	// In a transaction that has failed so does this, and the rollback restores the settings.
	_, err := conn.Exec(ctx, restoreSQL, path, role, inTransaction)
	return cmp.Or(failure, err)
}

// QuietScript is [Script] under [Quietly].
func QuietScript(ctx context.Context, conn *pgx.Conn, sql string) error {
	return Quietly(ctx, conn, func() error { return Script(ctx, conn, sql) })
}

// tryReplicaMode has to try: a managed server grants the setting in ways that the catalog does not show.
func tryReplicaMode(ctx context.Context, conn *pgx.Conn, inTransaction bool) error {
	try, undo := "SET session_replication_role = replica", ""
	if inTransaction {
		try, undo = "SAVEPOINT quiet; SET LOCAL session_replication_role = replica; RELEASE quiet", "ROLLBACK TO quiet; RELEASE quiet"
	}
	err := Script(ctx, conn, try)
	if problem.Code(err) != pgerrcode.InsufficientPrivilege {
		return err
	}
	return Script(ctx, conn, undo)
}

// Analyze makes the statistics of tables, whose names are quoted. It fails only for an outage:
// a statistics expression may fail on rows that the source holds too, and has no statistics for either.
func Analyze(ctx context.Context, conn *pgx.Conn, tables []string) error {
	if len(tables) == 0 {
		return nil
	}
	return Quietly(ctx, conn, func() error {
		for _, table := range tables {
			if err := Script(ctx, conn, "ANALYZE "+table); err != nil && (problem.Transient(err) || ctx.Err() != nil) {
				return err
			}
		}
		return nil
	})
}
