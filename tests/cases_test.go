package tests

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// TestCases streams each case into a copied schema, and applies its backlog to a prepared one.
func TestCases(t *testing.T) {
	t.Parallel()
	forEachCase(t, "testdata/cases", func(c sqlCase, p *pair, backlog bool) {
		mode := "auto"
		if only := c.arguments["only"]; len(only) > 0 {
			mode = only[0]
		} else if backlog {
			mode = "none"
		}
		c.prepare(p, mode)
		c.replicate(p, mode, backlog)
		if c.sections["unequal"] == nil {
			require.Equal(p.t, contents(p.source), contents(p.target))
		}
		c.judge(p)
	})
}

func (c sqlCase) prepare(p *pair, mode string) {
	for i, encoding := range c.arguments["encodings"] {
		recreateIn(p.t, []*pgtest.Database{p.source, p.target}[i], encoding)
	}
	for _, sql := range slices.Concat(c.sections["schema"], c.sections["source"]) {
		p.source.Exec(sql)
	}
	onTarget := c.sections["target"]
	if mode == "none" {
		onTarget = slices.Concat(c.sections["schema"], onTarget)
	}
	for _, sql := range onTarget {
		p.target.Exec(sql)
	}
}

func (c sqlCase) replicate(p *pair, mode string, backlog bool) {
	flags := append([]string{"--schema", mode}, c.arguments["flags"]...)
	run := p.replicate(flags...)
	if backlog {
		run.stop()
	}
	for _, sql := range c.sections["change"] {
		if p.source.Exec(sql); !backlog {
			p.waitFor(run)
		}
	}
	if backlog {
		p.replicate(flags...)
	}
}

// judge runs the case's own queries.
func (c sqlCase) judge(p *pair) {
	for _, query := range c.sections["compare"] {
		rows := p.source.Texts(query)
		require.NotEmpty(p.t, rows, query)
		require.Equal(p.t, rows, p.target.Texts(query), query)
	}
	for _, query := range c.sections["expect"] {
		require.True(p.t, p.target.Bool(query), query)
	}
}

func recreateIn(t testing.TB, database *pgtest.Database, encoding string) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, database.Server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(ctx)
	for _, sql := range []string{"DROP DATABASE " + database.Name, "CREATE DATABASE " + database.Name + " TEMPLATE template0 ENCODING " + encoding} {
		_, err := conn.Exec(ctx, sql)
		require.NoError(t, err)
	}
}
