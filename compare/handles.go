package compare

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Database is a way to name a database: a connection string, a pgx pool, or a *sql.DB with pgx's driver.
//
// A pool only says how to connect. The comparison opens connections of its own, so it changes no
// setting of the pool's, and does not see what a transaction of the caller's has yet to commit.
type Database interface {
	string | *pgxpool.Pool | *sql.DB
}

// Between is [Databases] for pools too. It refuses to compare a database with itself, unless the options name schemas or snapshots.
func Between[Source, Target Database](ctx context.Context, source Source, target Target, options Options) (*Report, error) {
	from, err := endpointOf(ctx, pg.Source, source)
	if err != nil {
		return nil, typed(err)
	}
	to, err := endpointOf(ctx, pg.Target, target)
	if err != nil {
		return nil, typed(err)
	}
	distinct := options.SourceSchema+options.SourceSnapshot+options.TargetSnapshot == ""
	return newComparison(from, to, options, distinct).connectAndRun(ctx)
}

func endpointOf[D Database](ctx context.Context, side pg.Side, database D) (*pg.Endpoint, error) {
	var (
		config *pgx.ConnConfig
		err    error
	)
	switch handle := any(database).(type) {
	case string:
		if strings.TrimSpace(handle) == "" {
			// To a driver that means whatever server is local.
			return nil, invalid(&problem.Problem{Object: "the " + string(side) + " connection string", Cause: "is empty", Fix: "name a database"})
		}
		return pg.ParseEndpoint(side, handle)
	case *pgxpool.Pool:
		config, err = poolConfig(ctx, handle)
	case *sql.DB:
		config, err = driverConfig(ctx, handle)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s: %w", side, err)
	}
	return pg.EndpointLike(side, config)
}

var errNilHandle = invalid(&problem.Problem{Object: "the pool", Cause: "is nil", Fix: "open it first"})

func poolConfig(ctx context.Context, pool *pgxpool.Pool) (*pgx.ConnConfig, error) {
	if pool == nil {
		return nil, errNilHandle
	}
	config := pool.Config()
	if config.BeforeConnect == nil {
		return config.ConnConfig, nil
	}
	return config.ConnConfig, config.BeforeConnect(ctx, config.ConnConfig)
}

func driverConfig(ctx context.Context, db *sql.DB) (config *pgx.ConnConfig, err error) {
	if db == nil {
		return nil, errNilHandle
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, problem.Tag(err, ErrUnreachable)
	}
	defer conn.Close()
	err = conn.Raw(func(driverConn any) error {
		own, isPgx := driverConn.(interface{ Conn() *pgx.Conn })
		if !isPgx {
			return invalid(&problem.Problem{
				Object: "the *sql.DB", Cause: fmt.Sprintf("has the driver %T, which does not tell how it connects", db.Driver()),
				Fix: "give its connection string instead, or open it with github.com/jackc/pgx/v5/stdlib",
			})
		}
		config = own.Conn().Config()
		return nil
	})
	return config, err
}
